// The chart of orders a second.

import { get } from "./api.js";
import { $, number, Panel, setText } from "./view.js";

export const sales = new Panel($("#sales"), () => get("sales", { seconds: 60 }), ({ items }) => {
  const counts = items.map((second) => second.orders);
  const peak = Math.max(0, ...counts);
  const top = roundUp(peak);
  const line = counts.map((n, i) => `${i ? "L" : "M"}${(100 * i) / (counts.length - 1)} ${100 - (100 * n) / top}`).join("");
  $("#line").setAttribute("d", line);
  $("#area").setAttribute("d", `${line}V100H0Z`);
  setText($("#scale-top"), number(top));
  setText($("#scale-middle"), number(top / 2));
  setText($("#rate"), number(counts.at(-1)));
  setText($("#peak"), number(peak));
  setText($("#total"), number(counts.reduce((sum, n) => sum + n, 0)));
});

// roundUp returns a round number for the top of the scale, whose half is round too.
function roundUp(n) {
  for (let unit = 10; ; unit *= 10) {
    const step = [1, 2, 3, 4, 6, 8].find((step) => step * unit >= n);
    if (step) return step * unit;
  }
}
