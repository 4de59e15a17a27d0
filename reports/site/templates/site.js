"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Filters. Their state lives in the address, so that every view has a link.
const form = document.querySelector(".filters");
const boxes = all("input[name=backend]");

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const { q, state, only } = form.elements;
  if (q) q.value = given.get("q") ?? "";
  if (state) state.value = given.get("state") ?? "";
  if (only) only.checked = given.has("only");
  const wanted = given.get("backend")?.split(",") ?? [];
  const known = boxes.some((box) => wanted.includes(box.value));
  for (const box of boxes) box.checked = !known || wanted.includes(box.value);
  applyFilters();
}

function chosenBackends() {
  const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
  return chosen.length < boxes.length ? chosen.join(",") : "";
}

function writeAddress() {
  const { q, state, only } = form.elements;
  const fields = { q: q?.value, state: state?.value, only: only?.checked && "1", backend: chosenBackends() };
  history.replaceState(null, "", "#" + new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  applyFilters();
}

function applyFilters() {
  const { q, state, only } = form.elements;
  const words = (q?.value ?? "").toLowerCase().split(/\s+/);
  const off = new Set(boxes.filter((box) => !box.checked).map((box) => box.value));
  for (const element of all("[data-backend]")) element.hidden = off.has(element.dataset.backend);
  const rows = all("[data-row]");
  for (const row of rows) {
    const text = (row.dataset.name ?? `${row.textContent} ${row.dataset.text ?? ""}`).toLowerCase();
    row.hidden =
      off.has(row.dataset.backend) ||
      !words.every((word) => text.includes(word)) ||
      Boolean(state?.value && !row.dataset.state.split(" ").includes(state.value)) ||
      Boolean(only?.checked && !row.dataset.state && !row.querySelector("[data-notable]:not([hidden])"));
  }
  const isEmptied = (within) => within.length > 0 && within.every((row) => row.hidden);
  for (const group of all("[data-group]")) group.hidden = isEmptied(all("[data-row]", group));
  document.getElementById("no-match").hidden = !isEmptied(rows);
  for (const summary of all(".picker summary")) {
    const labels = boxes.filter((box) => box.checked).map((box) => box.parentNode.textContent.trim());
    summary.textContent = !off.size ? "All backends" : labels.length === 1 ? labels[0] : `${labels.length} backends`;
  }
  for (const link of all("[data-carry]")) link.hash = chosenBackends() && `backend=${chosenBackends()}`;
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", writeAddress);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.querySelector("[data-all]")?.addEventListener("click", () => {
    for (const box of boxes) box.checked = true;
    writeAddress();
  });
  addEventListener("click", (event) => {
    for (const picker of all(".picker")) picker.open &&= picker.contains(event.target);
  });
  addEventListener("hashchange", () => document.getElementById(location.hash.slice(1)) || readAddress());
  readAddress();
}

for (const button of all("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source); // a page served over plain HTTP has no clipboard
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// A grid that is wider than the screen starts at its marked cell.
for (const frame of all(".scroll")) {
  const cell = frame.querySelector(".chosen");
  if (cell) frame.scrollLeft = cell.offsetLeft - frame.clientWidth / 2;
}

// Pointing at an output shows the window behind it.
for (const output of all("[data-reads]")) {
  const choose = () => {
    const reads = output.dataset.reads.split(" ");
    for (const cell of all(".source td")) cell.classList.toggle("chosen", reads.includes(cell.dataset.place));
    for (const cell of all(".result td")) cell.classList.toggle("chosen", cell.dataset.place === output.dataset.place);
  };
  output.addEventListener("pointerenter", choose);
  output.addEventListener("focus", choose);
}
