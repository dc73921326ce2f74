// Draws whatever the address says, and turns clicks and keys into new addresses.

const MARKED = ".offending, .noted, .cause";
const drawnFor = {};
let openTask;

function hasChanged(part, ...values) {
  const before = drawnFor[part];
  return (drawnFor[part] = JSON.stringify(values)) !== before;
}

function draw() {
  if (!hasChanged("address", location.hash)) return;
  const now = state();
  const task = tasks.find((each) => each.id === now.task);
  if (hasChanged("grid", now.filter ?? "all", now.category, now.rule, now.q)) drawGrid(now);
  if (hasChanged("task", now.task, now.trace, now.beside) && task) drawTask(task, now);
  else if (task && byId(`step-${now.step}`)) reveal(byId(`step-${now.step}`));
  if (!task && openTask) {
    dialog.close();
    if (!document.activeElement.closest(".findings")) document.querySelector(`[data-task="${openTask.position}"]`)?.focus();
  }
  openTask = task;
  const at = matching.indexOf(task);
  byId("mark").disabled = !dialog.querySelector(MARKED);
  byId("previous").disabled = at <= 0;
  byId("next").disabled = at === matching.length - 1;
}

function after(nodes, current, by) {
  const at = nodes.indexOf(current);
  return at < 0 ? nodes.at(by > 0 ? 0 : -1) : nodes.at((at + by) % nodes.length);
}

function move(by) {
  if (!openTask) return after([...document.querySelectorAll("a.open")], document.activeElement, by)?.focus();
  const task = matching[matching.indexOf(openTask) + by];
  if (task) amend({ ...CLOSED, task: task.id });
}

function jump(by) {
  const node = openTask && after([...dialog.querySelectorAll(MARKED)], revealed, by);
  if (node) reveal(node);
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
}

const KEYS = {
  "/": () => openTask || byId("search").focus(),
  j: () => move(1),
  k: () => move(-1),
  n: () => jump(1),
  p: () => jump(-1),
  c: () => openTask && byId("calls-only").click(),
  t: switchTheme,
};

addEventListener("hashchange", draw);
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input[type=search], select");
  if (event.target === byId("search") && event.key === "Enter") {
    event.preventDefault();
    document.querySelector("a.open")?.focus();
  } else if (!typing && !event.ctrlKey && !event.metaKey && !event.altKey && Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
addEventListener("click", (event) => {
  const filter = event.target.closest("[data-filter]");
  const link = event.target.closest("a");
  if (filter) amend({ filter: filter.dataset.filter });
  else if (event.target === dialog) go(CLOSED);
  else if (link?.href === location.href) reveal(byId(`step-${state().step}`) ?? byId("task-body"));
  else if (!link && getSelection().isCollapsed) event.target.closest("#rows tr, .findings li")?.querySelector("a")?.click();
});
for (const field of document.querySelectorAll("[data-field]")) {
  field.addEventListener("input", () => amend({ [field.dataset.field]: field.value }));
}
dialog.addEventListener("cancel", () => go(CLOSED));
dialog.addEventListener("close", () => dialog.open || !state().task || go(CLOSED));
byId("close").addEventListener("click", () => go(CLOSED));
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
byId("mark").addEventListener("click", () => jump(1));
byId("more").addEventListener("click", drawMore);
byId("theme").addEventListener("click", switchTheme);
draw();
