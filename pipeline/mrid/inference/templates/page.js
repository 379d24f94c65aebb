const FIELDS = ["image", "prior"];
const RESTARTED = "The server has restarted since this tab was opened. Open the new address that mrid serve printed.";
const NO_ANSWER = "The films could not be sent. Check that mrid serve is still running, and add them again.";
const FAILED = "The server could not answer. Its terminal shows why.";

const element = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
let films = {};
let swapped = false;
let requests = new AbortController();

// Resolves to the answer's content, or to nothing once an error is shown or other films have been chosen.
async function send(route) {
  const { signal } = requests;
  const body = new FormData();
  for (const field of FIELDS) if (films[field]) body.append(field, films[field]);
  let error = FAILED;
  try {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(route + (swapped ? "?swapped" : ""), { method: "POST", headers, body, signal });
    if (response.ok) return await (route === "page/figure" ? response.blob() : response.text());
    if (response.status === 401) error = RESTARTED;
    else if (response.headers.get("Content-Type")?.includes("json")) error = (await response.json()).error;
  } catch {
    error = NO_ANSWER;
  }
  if (!signal.aborted) showError(error);
}

function showError(message) {
  element("#error").textContent = message;
  element("#error").scrollIntoView({ block: "nearest" });
}

// The old result goes at once, so that it is never seen under other films' names.
async function choose(chosen, areSwapped = false) {
  films = { ...films, ...chosen };
  swapped = areSwapped;
  requests.abort();
  const { signal } = (requests = new AbortController());
  for (const field of FIELDS) {
    element(`#${field} .name`).textContent = films[field]?.name ?? "";
    element(`#${field} button`).hidden = !films[field];
  }
  element("#swap").disabled = !(films.image && films.prior);
  element("#result").textContent = element("#error").textContent = "";
  element("#status").textContent = films.image ? "Reading…" : films.prior ? "Add the current film." : "";
  if (!films.image) return;
  const html = await send("page/result");
  if (signal.aborted) return;
  element("#status").textContent = "";
  element("#result").innerHTML = html ?? "";
}

async function copyReport(button) {
  try {
    await navigator.clipboard.writeText(element("#report").textContent);
    button.textContent = "Copied";
  } catch {
    showError("The browser did not allow copying. Select the report, and copy it yourself.");
  }
}

async function downloadFigure(button) {
  const label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Drawing…" });
  const figure = await send("page/figure");
  Object.assign(button, { disabled: false, textContent: label });
  if (!figure) return;
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(figure), download: "explanation.png" }).click();
}

for (const field of FIELDS) {
  const take = (files) => {
    if (files.length > 1) showError("Drop one film on each box.");
    else if (files.length) choose({ [field]: files[0] });
  };
  element(`#${field}`).ondrop = (event) => take(event.dataTransfer.files);
  element(`#${field} button`).onclick = () => choose({ [field]: null });
  element(`#${field} input`).onchange = ({ target }) => {
    take(target.files);
    target.value = ""; // or the same file could not be chosen again
  };
}
// A browser would leave the page to show a dropped file.
document.ondragover = document.ondrop = (event) => event.preventDefault();
element("#swap").onclick = () => choose({ image: films.prior, prior: films.image }, !swapped);
for (const button of document.querySelectorAll(".example")) {
  const film = async (field) => new File([await (await fetch(button.dataset[field])).blob()], `phantom-${field}.jpg`);
  button.onclick = async () => choose({ image: await film("image"), prior: await film("prior") });
}
