// Joins the explorer's form to `recommend`. Everything is written as text, never as markup.

const form = document.getElementById("profile");
const data = JSON.parse(document.getElementById("explorer-data").textContent);

function element(tag, content, className = "") {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...[content].flat());
  return made;
}

const breakable = (name) => name.split(/(?=\+)/).flatMap((part) => [part, element("wbr", [])]);

function show() {
  const entered = new FormData(form);
  const numbers = ["age", "cci", "egfr", "baseline"].map((name) => [name, entered.get(name) === "" ? null : Number(entered.get(name))]);
  const { error, text } = recommend(data, { ...Object.fromEntries(numbers), current: entered.getAll("current"), conditions: entered.getAll("conditions") });
  const paragraphs = (lines, className) => lines.map((line) => element("p", line, className));
  const answer = document.getElementById("answer");
  if (error) return answer.replaceChildren(element("p", error, "problem"));
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, breakable(cell), /^-?\d/.test(cell) ? "n" : "")));
  const table = element("div", element("table", [element("thead", row("th", text.columns)), element("tbody", text.rows.map((cells) => row("td", cells)))]), "wide tall");
  table.tabIndex = 0;
  answer.replaceChildren(...paragraphs(text.warnings, "problem"), ...paragraphs(text.picks, "pick"), ...paragraphs(text.lines, "quiet"), table, ...paragraphs([...text.cautions, ...text.removed], "removed"));
}

form.addEventListener("input", show);
form.addEventListener("submit", (event) => event.preventDefault());
show();
