// Ties the views together. The build joins the scripts in the order of their names, and the page
// then calls `start`.

const TABS = { graph: "Graph", bytes: "Bytes", memory: "Memory", rules: "Rules" };

const app = { graph: null, chart: null, found: [], next: 0 };

function showTab(chosen) {
  for (const name of Object.keys(TABS)) {
    byId(name).hidden = name !== chosen;
    byId(`${name}-tab`).setAttribute("aria-selected", name === chosen);
  }
}

/** Shows a node or a value. Null shows what the search found, or else the whole model. */
function select(subject) {
  app.graph.mark({ selected: subject });
  app.chart.choose(subject?.operator ? subject : subject?.producer);
  const isSearching = byId("search").value.trim() !== "";
  if (subject) {
    const back = link(() => select(null), isSearching ? "‹ Matches" : "‹ Model");
    fill(byId("panel"), back, subject.operator ? nodePanel(subject) : valuePanel(subject));
  } else {
    fill(byId("panel"), isSearching ? searchPanel(app.found) : modelPanel());
  }
  byId("panel").scrollTop = 0;
}

/** Selects it, and brings it into sight. */
function goTo(subject) {
  showTab("graph");
  const item = subject?.item ?? subject?.producer?.item;
  if (item) app.graph.reveal(item);
  select(subject);
}

function searchFor(query) {
  byId("search").value = query;
  Object.assign(app, { found: search(query), next: 0 });
  showTab("graph");
  app.graph.mark({ found: app.found });
  select(null);
}

function headerFigures() {
  const source = model.conversion;
  const from = (text) => (source ? html("span", {}, `${text()} → `) : null);
  const figures = [
    ["Size", from(() => bytesText(source.bytes)), bytesText(model.bytes)],
    ["Operators", from(() => numberText(sum(source.operators, ([, n]) => n))), numberText(model.nodes.length)],
    [exampleText() ? "Memory at example sizes" : "Working memory", peakText()],
  ];
  return figures.map(([name, ...value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}

function listenForSearches() {
  const field = byId("search");
  field.oninput = () => searchFor(field.value);
  field.onkeydown = ({ key }) => {
    if (key === "Enter" && app.found.length > 0) goTo(app.found[app.next++ % app.found.length]);
    if (key === "Escape") searchFor("");
  };
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === field) return;
    event.preventDefault();
    field.select();
  };
}

function start() {
  document.title = `${model.title} · Pith`;
  byId("title").textContent = model.title;
  if (model.accuracy) TABS.accuracy = "Accuracy";
  fill(byId("figures"), headerFigures());
  fill(byId("tabs"), Object.entries(TABS).map(([name, label]) =>
    html("button", { id: `${name}-tab`, role: "tab", click: () => showTab(name) }, label)));
  showTab("graph");

  app.chart = new MemoryChart(goTo);
  fill(byId("strip"), memoryStrip(app.chart));
  app.graph = new GraphView(select);
  fill(byId("bytes"), bytesSheet());
  fill(byId("memory"), memorySheet());
  fill(byId("rules"), rulesSheet());
  if (model.accuracy) fill(byId("accuracy"), accuracySheet());
  listenForSearches();
  searchFor(byId("search").value);
}
