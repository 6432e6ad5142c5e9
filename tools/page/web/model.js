// The model, from the JSON that tools/page/page_data.cpp writes. There, things refer to each
// other by their places in these lists, and here those numbers become references.
//
//   values     {type, name?, example?}, and for a constant also {encoding, bytes, elements}
//   nodes      {operator, origins, operands, results, attributes, subgraphs?}
//   subgraphs  {arguments, nodes, results}, of which the first is the main graph
//   memory     {steps: nodes as they run, tensors: {value, bytes, first, last}, planned, ...}
//   conversion {rules, stages, operators, ...}, or null for a .pith file
//   accuracy   {cosine, layers, weights}, lists of tools/report/accuracy.h's causes; or null

const model = JSON.parse(byId("data").textContent);

const FAMILIES = [
  ["product", /conv|dense|matmul|gemm/],
  ["sequence", /attention|rotary|lstm|gru|rnn|recurr/],
  ["summary", /norm|softmax|pool|reduce|arg_|top_k/],
  ["control", /^(if|while|fail|custom)$/],
  ["movement", /shape|squeeze|transpose|concat|slice|gather|scatter|split|pad|expand|size|append/],
];

const isConstant = (value) => value.encoding !== undefined;

/** The name in the last part of an origin such as `If "a" > Conv "/stem/conv"`. */
function nameIn(origin = "") {
  return /"((?:[^"\\]|\\.)*)"$/.exec(origin.split('" > ').at(-1))?.[1] ?? origin;
}

function linkNodes() {
  const valuesAt = (ids) => ids.map((id) => model.values[id] ?? null);
  for (const value of model.values) value.readers = [];
  for (const node of model.nodes) {
    node.operands = valuesAt(node.operands);
    node.results = valuesAt(node.results);
    node.subgraphs = node.subgraphs?.map((id) => model.subgraphs[id]);
    node.name = nameIn(node.origins[0]);
    node.family = FAMILIES.find(([, names]) => names.test(node.operator))?.[0] ?? "arithmetic";
    for (const value of new Set(node.operands)) value?.readers.push(node);
    for (const value of node.results) value.producer = node;
  }
  for (const graph of model.subgraphs) {
    graph.arguments = valuesAt(graph.arguments);
    graph.results = valuesAt(graph.results);
    graph.nodes = graph.nodes.map((id) => model.nodes[id]);
  }
  const [main] = model.subgraphs;
  main.arguments.forEach((value, i) => Object.assign(value, model.inputs[i]));
  main.results.forEach((value, i) => {
    if (value.producer) value.name = model.outputs[i].name;
  });
}

/** A constant's bytes count towards the first node that reads it. */
function weighNodes() {
  model.weights = model.values.filter(isConstant).sort((a, b) => b.bytes - a.bytes);
  for (const node of model.nodes) node.bytes = 0;
  for (const weight of model.weights) if (weight.readers[0]) weight.readers[0].bytes += weight.bytes;
}

/** Rewrites leave several nodes with one origin. A cause goes to the one with the most weights. */
function linkAccuracy() {
  for (const node of model.nodes) Object.assign(node, { causes: [], error: 0 });
  if (!model.accuracy) return;
  const [byOrigin, byName] = [new Map(), new Map()];
  const rank = (node) => (node.family === "movement" || /quantize$|cast/.test(node.operator) ? -1 : node.bytes);
  for (const node of [...model.nodes].sort((a, b) => rank(b) - rank(a))) {
    for (const origin of node.origins) {
      if (!byOrigin.has(origin)) byOrigin.set(origin, node);
      if (!byName.has(nameIn(origin))) byName.set(nameIn(origin), node);
    }
  }
  const { layers, weights } = model.accuracy;
  const lists = [layers, weights].filter((causes) => causes.length > 0);
  for (const causes of lists) {
    causes.sort((a, b) => b.share - a.share || b.sensitivity - a.sensitivity);
    for (const cause of causes) {
      cause.isWeight = causes === weights;
      cause.node = cause.origin ? byOrigin.get(cause.origin) : byName.get(cause.name);
      if (!cause.node) continue;
      cause.node.causes.push(cause);
      cause.node.error += cause.share / lists.length;
    }
  }
  model.worstError = largest(model.nodes, (node) => node.error);
}

function linkMemory() {
  const { memory } = model;
  memory.steps = memory.steps.map((id) => model.nodes[id]);
  const changes = new Array(memory.steps.length + 1).fill(0);
  for (const tensor of memory.tensors) {
    tensor.value = model.values[tensor.value];
    changes[tensor.first] += tensor.bytes;
    changes[tensor.last + 1] -= tensor.bytes;
  }
  let alive = 0;
  memory.steps.forEach((node, step) => Object.assign(node, { step, alive: (alive += changes[step]) }));
  memory.peak = largest(memory.steps, (node) => node.alive);
  memory.peakNode = memory.steps.find((node) => node.alive === memory.peak);
}

linkNodes();
weighNodes();
linkAccuracy();
linkMemory();
