// What the panels share. Users' text enters the page only through setText.

export const $ = (selector, within = document) => within.querySelector(selector);

export const number = (n) => n.toLocaleString("en");

export const signed = (n) => n.toLocaleString("en", { signDisplay: "exceptZero" });

// setText leaves unchanged text alone, so that a refresh keeps what the reader has selected.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// fillTable shows a row for each item. It reuses the rows, so that a refresh keeps the focus.
export function fillTable(section, items, cellsOf, decorate) {
  const body = $("tbody", section);
  while (body.rows.length > items.length) body.deleteRow(-1);
  while (body.rows.length < items.length) body.append($("template", section).content.cloneNode(true));
  items.forEach((item, i) => {
    const row = body.rows[i];
    cellsOf(item).forEach((text, column) => {
      const cell = row.cells[column];
      setText(cell.firstElementChild ?? cell, text);
      if (cell.classList.contains("text")) cell.title = text;
    });
    decorate(row, item);
  });
  $(".empty", section)?.toggleAttribute("hidden", items.length > 0);
}

// Panel keeps one section of the page current. Each has its own pace, so a back end that is down
// delays only the panel that needs it.
export class Panel extends EventTarget {
  #latest = 0;
  #timer;
  problem = null;

  constructor(section, load, show) {
    super();
    Object.assign(this, { section, load, show });
  }

  async refresh() {
    this.stop();
    const mine = this.#latest;
    let data, problem = null;
    try {
      data = await this.load();
    } catch (error) {
      problem = error;
    }
    if (mine !== this.#latest) return; // a newer question has been asked
    this.#timer = setTimeout(() => this.refresh(), 1000);
    this.problem = problem;
    if (!problem) this.show(data);
    this.section.classList.toggle("stale", Boolean(problem));
    setText($(".problem", this.section), problem?.message ?? "");
    this.dispatchEvent(new Event("refreshed"));
  }

  stop() {
    this.#latest++;
    clearTimeout(this.#timer);
  }
}

// Pager walks a paged list with a section's two buttons.
export class Pager {
  #cursors = [];
  #next;

  constructor(section, turned) {
    this.nav = $("nav", section);
    $(".back", this.nav).onclick = () => {
      this.#cursors.pop();
      turned();
    };
    $(".forward", this.nav).onclick = () => {
      if (this.#next !== this.after) this.#cursors.push(this.#next);
      turned();
    };
  }

  get after() {
    return this.#cursors.at(-1);
  }

  rewind() {
    this.#cursors = [];
    this.#next = undefined;
  }

  show(page) {
    this.#next = page.next;
    $(".back", this.nav).disabled = !this.after;
    $(".forward", this.nav).disabled = !page.next;
    this.nav.hidden = !this.after && !page.next;
  }
}
