// The selected product: its ledger, and restocking.

import { get, post, productPath } from "./api.js";
import { $, fillTable, number, Pager, Panel, setText, signed } from "./view.js";

const section = $("#product");
const form = $("#restock");
const pager = new Pager(section, () => ledger.refresh());

export let selected = null;

export const ledger = new Panel(section, load, show);

export function select(sku) {
  if (sku === selected) return;
  selected = sku;
  section.hidden = false;
  setText($("#sku"), sku);
  form.reset();
  tell("", false);
  pager.rewind();
  show({ items: [] });
  ledger.refresh();
}

function load() {
  if (selected === null) return { items: [] };
  return get(`${productPath(selected)}/ledger`, { order: "desc", after: pager.after, limit: 10 });
}

function show(page) {
  const cells = (entry) => [
    when(new Date(entry.at)),
    entry.kind,
    entry.reason || entry.order_id || entry.id || "",
    entry.on_hand_delta || !entry.held_delta ? signed(entry.on_hand_delta) : `${signed(entry.held_delta)} held`,
    number(entry.on_hand),
    number(entry.held),
  ];
  fillTable(section, page.items, cells, (row, entry) => $(".tag", row).classList.toggle("good", entry.on_hand_delta > 0));
  pager.show(page);
}

function when(date) {
  const time = date.toLocaleTimeString([], { hourCycle: "h23" });
  return date.toDateString() === new Date().toDateString() ? time : `${date.toLocaleDateString([], { dateStyle: "medium" })} ${time}`;
}

// The ids of restocks whose outcome is unknown. Sending one again under its id cannot add twice.
const unsettled = new Map();

form.onsubmit = async (event) => {
  event.preventDefault();
  const sku = selected;
  const delta = $("#units").valueAsNumber;
  const attempt = `${delta} ${sku}`;
  const id = unsettled.get(attempt) ?? `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
  unsettled.set(attempt, id);
  $("button", form).disabled = true;
  try {
    const { status, body: level } = await post(`${productPath(sku)}/adjustments`, { id, delta, reason: $("#reason").value });
    unsettled.delete(attempt);
    form.reset();
    const result = status === 201 ? signed(delta) : `The earlier ${signed(delta)} had been counted, so this one was not`;
    tell(`${result}: ${number(level.available)} of ${sku} available.`, false);
    pager.rewind();
    ledger.refresh();
  } catch (problem) {
    tell(problem.outcomeUnknown ? `${problem.message} Press Restock again: it will count only once.` : problem.message, true);
  }
  $("button", form).disabled = false;
};

function tell(text, bad) {
  setText($("#restock-note"), text);
  $("#restock-note").classList.toggle("bad", bad);
}
