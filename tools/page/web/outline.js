// What the graph is drawn from: a tree of items, each of which reads and makes some values.
//
//   node, input, output  a leaf. `subject` is what a click on it shows
//   scope                consecutive nodes whose names share a path, as in /encoder/layer.0/
//   control, subgraph    an `if` or a `while`, and each of its two subgraphs
//
// The last three have `children`, and are `open` or folded.

const LEAST_SCOPE_NODES = 3;
const DEEPEST_SCOPE = 12;
const SUBGRAPH_TITLES = { if: ["then", "else"], while: ["condition", "body"] };

const variables = (values) => [...new Set(values)].filter((value) => value && !isConstant(value));

function container(kind, title, children, fields) {
  const item = { kind, title, children, open: false, reads: [], makes: [], ...fields };
  item.count = sum(children, (child) => child.count) + (kind === "control" ? 1 : 0);
  item.bytes = sum(children, (child) => child.bytes) + (item.subject?.bytes ?? 0);
  item.error = sum(children, (child) => child.error) + (item.subject?.error ?? 0);
  for (const child of children) child.parent = item;
  return item;
}

function nodeItem(node) {
  const fields = { subject: node, reads: variables(node.operands), makes: node.results };
  if (node.subgraphs) {
    const parts = node.subgraphs.map((graph, i) => {
      const operands = node.operands.slice(node.operator === "if" ? 1 : 0);
      const names = operands.map((value, k) => value.name ?? `argument ${k}`);
      return graphItem(graph, SUBGRAPH_TITLES[node.operator][i], names, (k) => `result ${k}`);
    });
    node.item = container("control", node.operator, parts, fields);
  } else {
    const { operator: title, bytes, error } = node;
    node.item = { kind: "node", title, count: 1, bytes, error, ...fields };
  }
  return node.item;
}

const pathOf = (node) => node.name.split("/").slice(0, -1).filter(Boolean).slice(0, DEEPEST_SCOPE);

/** Only consecutive nodes are grouped, so that no edge can leave a group and come back. */
function scopeItems(entries, depth, results) {
  const runs = [];
  for (const entry of entries) {
    const run = runs.at(-1);
    if (run && run[0].path[depth] === entry.path[depth]) run.push(entry);
    else runs.push([entry]);
  }
  return runs.flatMap((run) => {
    const title = run[0].path[depth];
    if (title === undefined || run.length < LEAST_SCOPE_NODES) {
      return run.map(({ node }) => nodeItem(node));
    }
    const children = scopeItems(run, depth + 1, results);
    if (children.length === 1) return Object.assign(children[0], { title: `${title}/${children[0].title}` });
    const members = new Set(run.map(({ node }) => node));
    const isNeeded = (value) => results.has(value) || value.readers.some((n) => !members.has(n));
    const reads = variables(children.flatMap((child) => child.reads));
    return container("scope", title, children, {
      reads: reads.filter((value) => !members.has(value.producer)),
      makes: children.flatMap((child) => child.makes).filter(isNeeded),
    });
  });
}

/** A scope around nearly everything, such as /model/, would only keep the inputs from their nodes. */
function withoutWrapper(items) {
  const total = sum(items, (item) => item.count);
  const isWrapper = (item) => item.kind === "scope" && item.count > 0.9 * total;
  return items.flatMap((item) => (isWrapper(item) ? item.children : item));
}

function portItem(kind, title, value) {
  const [reads, makes] = kind === "input" ? [[], [value]] : [variables([value]), []];
  const item = { kind, title, subject: value, reads, makes, count: 0, bytes: 0, error: 0 };
  if (kind === "input") value.item = item;
  return item;
}

function graphItem(graph, title, argumentNames, resultName) {
  const isMain = graph === model.subgraphs[0];
  const results = new Set(graph.results);
  graph.arguments.forEach((value, i) => (value.name ??= argumentNames[i]));
  const inputs = graph.arguments
    .filter((value) => isMain || value.readers.length > 0 || results.has(value))
    .map((value) => portItem("input", value.name, value));
  const outputs = graph.results.map((value, i) => portItem("output", resultName(i), value));
  const entries = graph.nodes.map((node) => ({ node, path: pathOf(node) }));
  const items = withoutWrapper(scopeItems(entries, 0, results));
  return container("subgraph", title, [...inputs, ...items, ...outputs]);
}

function containersIn(item) {
  return item.children.filter((child) => child.children).flatMap((c) => [c, ...containersIn(c)]);
}

/** Opens level after level, for as long as the graph stays small enough to take in. */
function openFirstLevels(root, most) {
  let shown = root.children.filter((item) => item.count > 0).length;
  for (let level = [root]; level.length > 0; ) {
    level = level.flatMap((item) => item.children).filter((item) => item.children);
    shown += sum(level, (item) => item.children.filter((child) => child.count > 0).length - 1);
    if (shown > most) return;
    for (const item of level) item.open = true;
  }
}
