def test_the_login_link_opens_a_session(site):
    assert site.stranger.get("/nothing").status_code == 401
    assert site.stranger.get(site.login_link).headers["location"] == "/"
    assert site.stranger.get("/nothing").status_code == 404
