// A virtualized list: it has rows only where it is in view, and is one stop for the Tab key.

const ROWS_PER_CHUNK = 30;
const ROW_HEIGHT = 31;

class List {
  // Items have an `id`, and `createCells(item)` fills a row.
  constructor(node, createCells, onPick) {
    Object.assign(this, { node, createCells, onPick, items: [], rows: new Map(), filled: new Set(), marks: {} });
    const onIntersection = (entries) =>
      entries.forEach(({ target, isIntersecting }) =>
        isIntersecting ? this.#fillChunk(target) : this.#clearChunk(target),
      );
    this.observer = new IntersectionObserver(onIntersection, { root: node, rootMargin: "400px" });
    // Not on a click, which is lost if the press ends an edit of words and the rows are created again.
    let pressed = null;
    node.onpointerdown = ({ target, button }) => (pressed = button === 0 && target.closest(".row")?.item);
    node.onpointerup = () => pressed && onPick(pressed);
  }

  get selectedItem() {
    return this.items.find((item) => item.id === this.marks.selected);
  }

  setItems(items) {
    const { node } = this;
    const count = Math.ceil(items.length / ROWS_PER_CHUNK);
    this.items = items;
    while (node.children.length > count) {
      this.observer.unobserve(node.lastChild);
      this.filled.delete(node.removeChild(node.lastChild));
    }
    for (let first = node.children.length * ROWS_PER_CHUNK; first < items.length; first += ROWS_PER_CHUNK) {
      const style = `height: ${Math.min(ROWS_PER_CHUNK, items.length - first) * ROW_HEIGHT}px`;
      this.observer.observe(node.appendChild(createElement("div", { first, style, role: "presentation" })));
    }
    const stale = [...this.filled];
    this.filled.clear();
    this.rows.clear();
    for (const chunk of stale) this.#fillChunk(chunk);
  }

  // Picks the item after or before the selected one. Without one, `defaultIndex` is the index to pick.
  pickAdjacent(steps, defaultIndex = 0) {
    const index = this.items.indexOf(this.selectedItem);
    const item = this.items[index < 0 ? defaultIndex : index + steps];
    if (item) this.onPick(item);
  }

  // Moves a class, such as "playing", to one item's row. Returns whether it moved.
  setMark(name, id) {
    const before = this.marks[name];
    this.marks[name] = id;
    for (const changed of [before, id]) this.#renderMarks(changed);
    return before !== id;
  }

  scrollToItem(id) {
    const position = this.items.findIndex((item) => item.id === id);
    if (position < 0) return;
    const index = Math.floor(position / ROWS_PER_CHUNK);
    this.#fillChunk(this.node.children[Math.max(index - 1, 0)]); // or it would grow later and push the row away
    this.#fillChunk(this.node.children[index]);
    const { offsetTop: top, offsetHeight: height } = this.rows.get(id);
    const { scrollTop, clientHeight } = this.node;
    if (top < scrollTop || top + height > scrollTop + clientHeight) this.node.scrollTop = top - clientHeight / 4;
  }

  #fillChunk(chunk) {
    if (this.filled.has(chunk) || !chunk.isConnected) return;
    const items = this.items.slice(chunk.first, chunk.first + ROWS_PER_CHUNK);
    const rows = items.map((item, n) => {
      const properties = { item, id: `${this.node.id}-${chunk.first + n}`, className: "row", role: "option" };
      this.rows.set(item.id, createElement("div", properties, ...this.createCells(item)));
      this.#renderMarks(item.id);
      return this.rows.get(item.id);
    });
    chunk.replaceChildren(...rows);
    chunk.style.height = "";
    this.filled.add(chunk);
  }

  #clearChunk(chunk) {
    if (!this.filled.delete(chunk)) return;
    chunk.style.height = `${chunk.getBoundingClientRect().height}px`;
    for (const row of chunk.children) this.rows.delete(row.item.id);
    chunk.replaceChildren();
  }

  #renderMarks(id) {
    const row = this.rows.get(id);
    if (!row) return;
    for (const [name, owner] of Object.entries(this.marks)) row.classList.toggle(name, owner === id);
    row.ariaSelected = this.marks.selected === id;
    if (this.marks.selected === id) this.node.setAttribute("aria-activedescendant", row.id);
  }
}
