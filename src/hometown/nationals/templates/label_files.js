// Label files: CSV with `user` and `label`, then the account's `number`, the `labeller` and the page's `purpose`.

const COLUMNS = ["user", "label", "number", "labeller", "purpose"];
const CELL_OF_ANSWER = { yes: "1", no: "0", unsure: "" };
const SPELLINGS = { yes: /^(1([.,]0)?|true|yes)$/i, no: /^(0([.,]0)?|false|no)$/i, unsure: /^$/ };
const PAGE_OF_PURPOSE = { labels: "a sample of all accounts", audit: "an audit of the kept accounts" };

/** A name as it stands in files and their names. It has only letters, digits and hyphens. */
function plainName(name) {
  const words = name.normalize("NFC").toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu);
  return words?.join("-") ?? "";
}

function writeLabels(answered, accounts, labeller, purpose) {
  const quoted = (cell) => (/[",;\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const rows = answered.map(([position, answer]) => [
    quoted(accounts[position].cell),
    CELL_OF_ANSWER[answer],
    position + 1,
    labeller,
    purpose,
  ]);
  return [COLUMNS, ...rows].map((row) => `${row.join(",")}\n`).join("");
}

/** Rows of cells. A spreadsheet may have saved the file with semicolons or tabs. */
function parseCsv(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(` *(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|[\r\n]+|$)`, "g");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cells)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? bare.trim());
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

/**
 * A file's `answers` by position, its `labellers`, and how many of its accounts are `elsewhere`.
 * It `isDoubtful` if it states no purpose, and its numbers are those of another page.
 */
function readLabels(text, accounts, ownPurpose) {
  const [header = [], ...rows] = parseCsv(text);
  const names = header.map((name) => name.toLowerCase());
  const [user, label, number, labeller, purpose] = COLUMNS.map((name) => names.indexOf(name));
  if (user < 0 || label < 0) throw new Error("it has no columns named user and label");
  const stated = Object.keys(PAGE_OF_PURPOSE).filter((name) => rows.some((row) => row[purpose]?.toLowerCase() === name));
  const other = stated.find((name) => name !== ownPurpose);
  if (other) throw new Error(`it is from ${PAGE_OF_PURPOSE[other]}, and this page is ${PAGE_OF_PURPOSE[ownPurpose]}`);

  const positions = new Map(accounts.flatMap(({ user, cell }, at) => [[user, at], [cell, at]]));
  const answers = new Map();
  for (const [index, row] of rows.entries()) {
    const answer = Object.keys(SPELLINGS).find((name) => SPELLINGS[name].test(row[label] ?? ""));
    if (!answer) throw new Error(`the label in row ${index + 1} is not 1, 0 or empty`);
    const position = positions.get(row[user]);
    if ((answers.get(position) ?? answer) !== answer) {
      throw new Error(`row ${index + 1} labels an account otherwise than an earlier row`);
    }
    if (position !== undefined) answers.set(position, answer);
  }
  if (!answers.size) throw new Error("none of its accounts is on this page");
  const isRenumbered = (row) =>
    row[number] && positions.has(row[user]) && positions.get(row[user]) + 1 !== parseInt(row[number]);
  return {
    answers,
    isDoubtful: !stated.length && rows.some(isRenumbered),
    labellers: new Set(rows.map((row) => plainName(row[labeller] ?? "")).filter(Boolean)),
    elsewhere: rows.filter((row) => !positions.has(row[user])).length,
  };
}
