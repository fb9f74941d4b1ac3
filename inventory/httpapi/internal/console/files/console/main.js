// Starts and stops the panels, and asks for a token when the server wants one.

import { token } from "./api.js";
import { locks } from "./locks.js";
import { ledger } from "./product.js";
import { sales } from "./sales.js";
import { stock } from "./stock.js";
import { $, setText } from "./view.js";

const panels = [sales, stock, locks, ledger];

function start() {
  $("#sign-in").hidden = true;
  for (const panel of panels) panel.refresh();
}

function stop() {
  for (const panel of panels) panel.stop();
}

function showStatus(text, style) {
  setText($("#status"), text);
  $("#status").className = style;
}

function askForToken(note) {
  stop();
  token.forget();
  $("main").hidden = $("#sign-out").hidden = true;
  $("#sign-in").hidden = false;
  setText($("#sign-in-note"), note);
  showStatus("Signed out", "");
  $("#token").focus();
}

function refreshed({ target }) {
  if (target.problem?.needsToken) {
    const note = target.problem.status === 403 ? "That token is for ordering. The console needs an admin token." : "The server does not know that token.";
    askForToken(token.get() ? note : "");
  } else if (target === sales) { // the one panel that always asks, and needs an admin
    $("main").hidden = false;
    $("#sign-out").hidden = !token.get();
    showStatus(...(sales.problem ? ["Reconnecting", "bad"] : ["Live", "good"]));
  }
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("#token").value.trim();
  event.target.reset();
  if (!/^[ -~]+$/.test(typed)) return askForToken("A token has only ASCII letters, digits and signs.");
  token.set(typed);
  start();
};

$("#sign-out").onclick = () => {
  token.forget();
  location.reload();
};

// A tab that nobody sees puts no load on the server.
document.onvisibilitychange = () => {
  if (document.hidden) stop();
  else if ($("#sign-in").hidden) start();
};

for (const panel of panels) panel.addEventListener("refreshed", refreshed);
start();
