from prefect_pulse.ledger import leases, workflows


def test_pulse_can_be_turned_off_and_down_while_a_run_holds_the_folder(make, site, cli):
    make()

    with leases.held(leases.folder_lease("news")):
        replies = [
            site.owner.post("/w/news/settings/enabled"),
            site.owner.post("/w/news/settings/autonomy", data={"stop": 0}),
        ]
        block = workflows.open_by_id("news").config.pulse

    assert ([reply.is_success for reply in replies], block.enabled, block.autonomy.stop) == ([True, True], False, "ask")
    assert (cli("undo", "c2").code, workflows.open_by_id("news").config.pulse.autonomy.stop) == (0, "run")
