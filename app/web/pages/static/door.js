// Unlike a cookie, local storage belongs to one port. So it can keep the page's private name from the others.
{
  const told = document.currentScript.dataset.origin;
  if (told) localStorage.setItem("origin", told);
  const origin = localStorage.getItem("origin");
  if (origin) location.replace(origin + location.pathname + location.search + location.hash);
}
