// The drawn graph: folding, panning, zooming, and marking what is selected or found.

const MOST_ITEMS_AT_FIRST = 70;
const ITEMS_IN_SIGHT = 20;
const LEAST_ZOOM = 0.002;
const MOST_ZOOM = 2.5;

class GraphView {
  /** `onSelect` is given the node or value that is clicked, or null for the background. */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.canvas = byId("canvas");
    this.root = graphItem(model.subgraphs[0], "", [], (i) => model.outputs[i].name);
    this.root.open = true;
    this.selected = null;
    this.found = [];
    openFirstLevels(this.root, MOST_ITEMS_AT_FIRST);
    this.draw();
    this.showStart();
    this.listen();
  }

  draw() {
    layOut(this.root);
    this.scene = { elements: new Map(), items: new Map(), paths: new Map() };
    fill(byId("world"), drawChildren(this.root, this.scene));
    this.mark();
  }

  /** A folded item stands in for all that it hides. */
  mark({ selected = this.selected, found = this.found } = {}) {
    Object.assign(this, { selected, found });
    for (const element of this.canvas.querySelectorAll(".selected, .found")) {
      element.classList.remove("selected", "found");
    }
    const markItem = (item, name) => {
      while (item && !this.scene.elements.has(item)) item = item.parent;
      this.scene.elements.get(item)?.classList.add(name);
    };
    for (const subject of found) markItem(subject.item ?? subject.producer?.item, "found");
    if (!selected) return;
    markItem(selected.item, "selected");
    for (const value of selected.operator ? [...selected.operands, ...selected.results] : [selected]) {
      for (const path of this.scene.paths.get(value) ?? []) path.classList.add("selected");
    }
  }

  /** Returns the item's top left corner in the whole drawing. */
  placeOf(item) {
    const place = { x: 0, y: 0 };
    for (; item.parent; item = item.parent) {
      place.x += item.x;
      place.y += item.y;
    }
    return place;
  }

  move(x, y, zoom = this.camera.zoom) {
    this.camera = { x, y, zoom };
    byId("world").setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
  }

  /** Brings a point of the drawing to the middle of the canvas. */
  centre(x, y, zoom) {
    const { width, height } = this.canvas.getBoundingClientRect();
    this.move(width / 2 - x * zoom, height / 2 - y * zoom, zoom);
  }

  showStart() {
    const { width } = this.canvas.getBoundingClientRect();
    const zoom = Math.min(1, Math.max(0.8, width / this.root.width));
    const highest = [...this.root.children].sort((a, b) => a.y - b.y).slice(0, ITEMS_IN_SIGHT);
    const isTooWide = this.root.width * zoom > width + 1;
    const middle = isTooWide
      ? sum(highest, (item) => item.x + item.width / 2) / highest.length
      : this.root.width / 2;
    this.move(width / 2 - middle * zoom, 0, zoom);
  }

  fit() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const zoom = Math.min(1, width / this.root.width, height / this.root.height);
    this.centre(this.root.width / 2, this.root.height / 2, Math.max(zoom, LEAST_ZOOM));
  }

  /** Zooms about a point of the canvas, which is by default its middle. */
  zoomBy(factor, atX = this.canvas.clientWidth / 2, atY = this.canvas.clientHeight / 2) {
    const { x, y, zoom } = this.camera;
    const ratio = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, zoom * factor)) / zoom;
    this.move(atX - (atX - x) * ratio, atY - (atY - y) * ratio, zoom * ratio);
  }

  reveal(item) {
    const wasHidden = !this.scene.elements.has(item);
    for (let outer = item.parent; outer; outer = outer.parent) outer.open = true;
    if (wasHidden) this.draw();
    const { x, y } = this.placeOf(item);
    this.centre(x + item.width / 2, y + HEADER / 2, Math.max(this.camera.zoom, 0.8));
  }

  /** The item's title stays where it is on the screen. */
  toggle(item) {
    const before = this.placeOf(item);
    item.open = !item.open;
    this.draw();
    const after = this.placeOf(item);
    const { x, y, zoom } = this.camera;
    this.move(x + (before.x - after.x) * zoom, y + (before.y - after.y) * zoom);
  }

  setAllOpen(open) {
    for (const item of containersIn(this.root)) item.open = open;
    this.draw();
    this.showStart();
  }

  click(target) {
    const item = this.scene.items.get(target.closest(".face"));
    if (item?.children) this.toggle(item);
    if (!item || item.subject) this.onSelect(item?.subject ?? null);
  }

  listen() {
    let drag = null;
    furnish(this.canvas, {
      pointerdown: (event) => {
        if (event.button !== 0) return;
        drag = { event, camera: this.camera, moved: false };
        this.canvas.setPointerCapture(event.pointerId);
      },
      pointermove: ({ clientX, clientY }) => {
        if (!drag) return;
        const [across, down] = [clientX - drag.event.clientX, clientY - drag.event.clientY];
        drag.moved ||= Math.hypot(across, down) > 4;
        if (drag.moved) this.move(drag.camera.x + across, drag.camera.y + down);
      },
      pointerup: () => {
        if (drag && !drag.moved) this.click(drag.event.target);
        drag = null;
      },
      pointercancel: () => (drag = null),
      wheel: (event) => {
        event.preventDefault();
        const { left, top } = this.canvas.getBoundingClientRect();
        const { deltaX, deltaY, clientX, clientY } = event;
        const notch = Math.max(-30, Math.min(30, deltaY));
        if (event.ctrlKey || event.metaKey) this.zoomBy(0.99 ** notch, clientX - left, clientY - top);
        else this.move(this.camera.x - deltaX, this.camera.y - deltaY);
      },
    }, []);
    byId("zoom-in").onclick = () => this.zoomBy(1.4);
    byId("zoom-out").onclick = () => this.zoomBy(1 / 1.4);
    byId("fit").onclick = () => this.fit();
    byId("fold").onclick = () => this.setAllOpen(false);
    byId("unfold").onclick = () => this.setAllOpen(true);
  }
}
