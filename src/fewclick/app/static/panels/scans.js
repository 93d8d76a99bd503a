// Which scan is open, and the list of all.

import { byId, counted, fill, make, setText, typed } from "./dom.js";

/** @param {import("../session.js").Session} session @param {import("../stage.js").Stage} stage */
export function scansPanel(session, stage) {
  const [list, rows, filter] = [byId("scans"), byId("scan-rows"), typed("scan-filter", HTMLInputElement)];

  function showList() {
    const wanted = filter.value.toLowerCase();
    const { scans } = session.state;
    fill(rows, [scans, session.scan, wanted], () =>
      scans.flatMap(({ name, clicks }, scan) => {
        if (!name.toLowerCase().includes(wanted)) return [];
        const onclick = () => {
          list.hidePopover();
          session.open(scan);
        };
        const parts = [make("span", {}, name), make("small", {}, clicks ? counted(clicks, "click") : "")];
        return [make("button", { onclick, title: name, ariaCurrent: String(scan === session.scan) }, ...parts)];
      }),
    );
  }

  byId("previous-scan").onclick = () => session.open(session.scan - 1);
  byId("next-scan").onclick = () => session.open(session.scan + 1);
  filter.oninput = showList;
  filter.onkeydown = (event) => {
    if (event.key === "Enter") rows.querySelector("button")?.click();
  };
  list.addEventListener("toggle", () => {
    if (!list.matches(":popover-open")) return;
    filter.value = "";
    showList();
    filter.focus();
    rows.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "center" });
  });

  session.listen(() => {
    const { scans, name: project } = session.state;
    const { name } = scans[session.scan];
    const facts = [
      scans.length > 1 && `${session.scan + 1} of ${scans.length}`,
      stage.about && counted(stage.about.points, "point"),
    ];
    document.title = `${name} · ${project}`;
    setText(byId("scan-name"), name);
    setText(byId("scan-facts"), facts.filter(Boolean).join(" · ") || "…");
    Object.assign(byId("scan-list"), { disabled: scans.length < 2, title: scans.length < 2 ? name : "All scans" });
    Object.assign(byId("previous-scan"), { hidden: scans.length < 2, disabled: session.scan === 0 });
    Object.assign(byId("next-scan"), { hidden: scans.length < 2, disabled: session.scan === scans.length - 1 });
  });
}
