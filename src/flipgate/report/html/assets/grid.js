// The task-by-trial grid, with its filters and its search.

const PAGE = { rows: 200, cells: 5000 };
let matching = tasks;
let drawn = 0;

function wordsOf(task) {
  const strings = (value) => (typeof value === "object" && value ? Object.values(value).flatMap(strings) : [value]);
  const texts = strings([task.id, task.title, task.category, task.codes, task.findings, detailsOf(task)]);
  return (task.words = texts.filter((each) => typeof each === "string").join("\n").toLowerCase());
}

function select({ filter = "all", category, rule, q = "" }) {
  const wanted = q.toLowerCase().split(/\s+/).filter(Boolean);
  const found = tasks.filter(
    (task) =>
      (filter === "all" || task.marks.includes(filter)) &&
      (!category || task.category === category) &&
      (!rule || task.codes.includes(rule)) &&
      wanted.every((word) => (task.words ?? wordsOf(task)).includes(word)),
  );
  const named = (task) => task.id.toLowerCase() === q.trim().toLowerCase();
  return found.sort((one, other) => named(other) - named(one));
}

function taskRow(task, kept) {
  const link = (more) => `#${new URLSearchParams({ ...kept, task: task.id, ...more })}`;
  const cell = (trace) => {
    const title = `${trace.name}: ${[trace.verdict, ...trace.codes].join(" ")}`;
    const attributes = { href: link({ trace: trace.key }), title, "aria-label": title, tabindex: -1 };
    return el(`a.cell.${trace.verdict}${trace.attempt ? ".retry" : ""}`, attributes, GLYPHS[trace.verdict]);
  };
  const side = (name, number) => {
    const cells = tracesOf(task).filter((trace) => trace.side === number).map(cell);
    const content = cells.length ? cells : el("span.cell.missing", { title: "no trace" }, "–");
    return el("td.trials", { "data-side": name }, el(`div.cells${cells.length > 12 ? ".many" : ""}`, null, content));
  };
  const name = el("a.open", { href: link(), "data-task": task.position }, isolated(task.id));
  return el(
    task.marks.includes("regressions") ? "tr.regressed" : "tr",
    null,
    el("th", { scope: "row" }, name, el("span.title", null, isolated(task.title || task.reason))),
    index.sides.map(side),
    el("td.tags", null, task.tags.map((each) => tag(...each))),
    el("td.codes", null, task.codes.join(" ")),
  );
}

function drawMore() {
  const kept = Object.fromEntries(Object.entries(state()).filter(([key]) => !(key in CLOSED)));
  const rows = [];
  for (let cells = 0; drawn < matching.length && rows.length < PAGE.rows && cells < PAGE.cells; drawn++) {
    rows.push(taskRow(matching[drawn], kept));
    cells += matching[drawn].traces.length;
  }
  byId("rows").append(...rows);
  byId("more").hidden = drawn === matching.length;
  byId("more").textContent = `Show more (${(matching.length - drawn).toLocaleString("en")} left)`;
}

function drawGrid(now) {
  matching = select(now);
  drawn = 0;
  byId("rows").replaceChildren();
  drawMore();
  byId("nothing").hidden = matching.length > 0;
  byId("shown").textContent = `${matching.length.toLocaleString("en")} of ${tasks.length.toLocaleString("en")}`;
  for (const button of document.querySelectorAll("[data-filter]")) {
    button.setAttribute("aria-pressed", button.dataset.filter === (now.filter ?? "all"));
  }
  for (const field of document.querySelectorAll("[data-field]")) {
    const value = now[field.dataset.field] ?? "";
    if (field.value !== value) field.value = value;
  }
}
