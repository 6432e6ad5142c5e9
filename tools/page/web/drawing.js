// How each kind of item looks. Labels are in a font of fixed width, so nothing need be measured.

const TITLE_LETTER = 7.9;
const DETAIL_LETTER = 6.7;
const LONGEST_LABEL = 34;

/** In a long type, a size such as `sequence_length` goes by its initials. */
function briefType(type) {
  const initials = (name) => name.replace(/([a-z])[a-z]*_?/g, "$1");
  const brief = type.length > LONGEST_LABEL ? type.replace(/[a-z]+(_[a-z]+)+/g, initials) : type;
  return shortened(brief, LONGEST_LABEL);
}

/** An item's first line has a title and a tag, and its second line the detail. */
function labelsOf(item) {
  const title = shortened(item.title, LONGEST_LABEL);
  const weight = item.bytes >= 1024 ? bytesText(item.bytes) : "";
  if (item.children) {
    const detail = [countText(item.count, "node"), weight].filter(Boolean).join(" · ");
    return { title: `${item.open ? "▾" : "▸"} ${title}`, tag: "", detail };
  }
  if (item.kind !== "node") {
    return { title, tag: "", detail: briefType(item.subject.type) };
  }
  const { attributes, results } = item.subject;
  const activation = attributes.find(([name]) => name === "activation");
  const types = results.map((value) => value.type).join(", ");
  return {
    title: activation ? `${title} + ${activation[1]}` : title,
    tag: weight,
    detail: briefType(types),
  };
}

function closedSize(item) {
  const { title, tag, detail } = labelsOf(item);
  const firstLine = title.length * TITLE_LETTER + (tag ? 14 + tag.length * DETAIL_LETTER : 0);
  const secondLine = detail.length * DETAIL_LETTER;
  const text = item.open ? firstLine + secondLine + 14 : Math.max(firstLine, secondLine);
  return { width: Math.ceil(Math.max(text, 60)) + 28, height: 44 };
}

function drawLabels(item) {
  const { title, tag, detail } = labelsOf(item);
  const right = { class: "detail", x: item.width - 12, y: 19, "text-anchor": "end" };
  return [
    svg("text", { class: "title", x: 14, y: 19 }, title),
    svg("text", item.open ? right : { class: "detail", x: 14, y: 35 }, detail),
    tag ? svg("text", right, tag) : null,
  ];
}

/** `scene` is told of each item's element and each value's paths. */
function drawChildren(item, scene) {
  const edges = item.edges.map(([value, d]) => {
    const path = svg("path", { class: "edge", d });
    if (!scene.paths.has(value)) scene.paths.set(value, []);
    scene.paths.get(value).push(path);
    return path;
  });
  return [edges, item.children.map((child) => drawItem(child, scene))];
}

function drawItem(item, scene) {
  const { width, height, kind } = item;
  const state = item.children ? (item.open ? "open" : "folded") : (item.subject.family ?? "");
  const isPort = kind === "input" || kind === "output";
  const face = svg(
    "g",
    { class: "face" },
    svg("title", {}, item.subject?.origins?.[0] ?? item.title),
    svg("rect", { class: "target", width, height: item.open ? HEADER : height }),
    drawLabels(item),
    drawError(item),
  );
  const element = svg(
    "g",
    { class: `item ${kind} ${state}`, transform: `translate(${item.x.toFixed(1)} ${item.y})` },
    state === "folded" ? svg("rect", { class: "pile", x: 4, y: 4, width, height, rx: 8 }) : null,
    svg("rect", { class: "box", width, height, rx: isPort ? 16 : 8 }),
    item.open ? drawChildren(item, scene) : null,
    face,
  );
  scene.elements.set(item, element);
  scene.items.set(face, item);
  return element;
}
