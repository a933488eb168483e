// Whether two zones differ, from their published figures and intervals alone.

/** The 95% interval of a difference, by Newcombe's square-and-add method (Statistics in Medicine, 1998). */
function gapBetween(first, second, areParts) {
  const odds = ({ value }) => value / (1 - value);
  const correlation = areParts ? -Math.min(1, Math.sqrt(odds(first) * odds(second)) || 0) : 0;
  const reach = (one, other) => Math.sqrt(one ** 2 + other ** 2 - 2 * correlation * one * other);
  const gap = first.value - second.value;
  return {
    gap,
    low: gap - reach(first.value - first.low, second.high - second.value),
    high: gap + reach(first.high - first.value, second.value - second.low),
  };
}

function comparisonSentence(one, other, { measure, are_parts: areParts }) {
  if (one === other) return "Choose two different zones.";
  const [first, second] = one.value < other.value ? [other, one] : [one, other];
  const { gap, low, high } = gapBetween(first, second, areParts);
  const isMean = measure === "mean";
  const decimals = isMean ? Math.min(20, Math.max(0, 1 - Math.floor(Math.log10(high - low)))) : 1;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const write = (value) => (isMean ? value : 100 * value).toLocaleString("en", digits);
  const [named, otherNamed] = [first, second].map(({ label, text }) => `${label} (${text})`);
  const verdict =
    low > 0
      ? `The ${measure} is clearly higher in ${named} than in ${otherNamed}.`
      : `The ${measure} does not differ clearly between ${named} and ${otherNamed}.`;
  return `${verdict} The gap is ${write(gap)}${isMean ? "" : " points"} (95% interval ${write(low)} to ${write(high)}).`;
}

for (const box of document.querySelectorAll(".comparison")) {
  const comparison = JSON.parse(box.querySelector("script").textContent);
  const zones = comparison.zones.map(([label, text, value, low, high]) => ({ label, text, value, low, high }));
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const byName = [...zones.entries()].sort(([, a], [, b]) => compare(a.label, b.label));
  const choices = [...box.querySelectorAll("select")];
  for (const [chosen, choice] of choices.entries()) {
    choice.append(...byName.map(([place, { label }]) => new Option(label, place, false, place === chosen)));
  }
  const answer = () => {
    box.querySelector("output").value = comparisonSentence(...choices.map(({ value }) => zones[value]), comparison);
  };
  box.addEventListener("change", answer);
  answer();
  box.hidden = false;
}
