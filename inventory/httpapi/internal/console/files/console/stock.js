// The list of products.

import { get } from "./api.js";
import { select, selected } from "./product.js";
import { $, fillTable, number, Pager, Panel, setText } from "./view.js";

const section = $("#stock");
const search = $("#search");
const pager = new Pager(section, () => stock.refresh());

export const stock = new Panel(section, () => get("stock", { prefix: search.value, after: pager.after, limit: 8 }), show);

search.oninput = () => {
  pager.rewind();
  stock.refresh();
};

function show(page) {
  const first = page.items.find((level) => level.available > 0) ?? page.items[0];
  if (selected === null && first) select(first.sku);
  const cells = (level) => [level.sku, number(level.on_hand), number(level.held), level.available ? number(level.available) : "sold out"];
  fillTable(section, page.items, cells, (row, level) => {
    row.ariaCurrent = level.sku === selected;
    row.lastElementChild.classList.toggle("bad", level.available === 0);
    row.onclick = () => {
      select(level.sku);
      show(page);
    };
  });
  setText($(".empty", section), search.value ? "No SKU begins with that. Letter case counts." : "No products yet. Add some with: holdfast stock import FILE");
  pager.show(page);
}
