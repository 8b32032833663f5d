// The options for one patient, from a run's explorer.json. The page and `rwe recommend` both call `recommend`.

const NEAR_THE_TOP = 10;
const spaced = (name) => name.replaceAll("_", " ");
const plain = (name) => name.trim().toLowerCase().replace(/[\s-]+/g, "_");
const given = (value) => value !== null && value !== undefined;

function faultOf(data, profile) {
  const limits = { age: [0, 120], cci: [0, 17], egfr: [1, 250], baseline: [0, Infinity] };
  for (const [name, [low, high]] of Object.entries(limits)) {
    const value = profile[name];
    if (!given(value) && (name === "age" || name === "cci")) return "Give an age and a Charlson count.";
    if (given(value) && !(value >= low && value <= high)) return `${name} must be from ${low} to ${high}.`;
  }
  for (const [names, known] of [[profile.current, data.classes], [profile.conditions, data.conditions]]) {
    const unknown = names.find((name) => !known.includes(name));
    if (unknown) return `${unknown} is not one of: ${known.join(", ")}.`;
  }
  return null;
}

function stratumOf(data, profile) {
  const values = { age: Math.floor(profile.age), cci: profile.cci, egfr: profile.egfr, [data.baseline.column]: profile.baseline };
  for (const name of data.classes) values[`prior_${name}`] = Number(profile.current.includes(name));
  for (const name of data.conditions) values[name] = Number(profile.conditions.includes(name));
  for (const stratum of data.strata) {
    const rules = Object.entries(stratum.rules);
    const fails = ([name, { min, max }]) => given(values[name]) && !(values[name] >= (min ?? -Infinity) && values[name] <= (max ?? Infinity));
    if (!rules.some(fails)) return rules.every(([name]) => given(values[name])) ? stratum : null;
  }
  return null;
}

function doubtsAbout(data, profile, stratum) {
  const doubts = profile.conditions.filter((name) => data.excluded.includes(name)).map((name) => `The study left out people with ${spaced(name)}.`);
  for (const [name, [low, high]] of Object.entries(data.ranges)) {
    if (given(profile[name]) && (profile[name] < low || profile[name] > high)) doubts.push(`The study's patients have an ${name} from about ${low} to ${high}.`);
  }
  if (given(profile.baseline) && profile.baseline < data.baseline.min) doubts.push(`The study's patients began with ${data.baseline.label} at ${data.baseline.min} or more.`);
  if (!stratum) doubts.push("This profile is in none of the study's strata.");
  else if (!stratum.options.length) doubts.push(`Stratum ${stratum.name} has no ranking.`);
  else doubts.push(...stratum.failures);
  return doubts;
}

// A league lists each regimen against each one after it: the effect, and its interval's ends.
function difference(league, treatment, comparator) {
  const [one, other] = [treatment, comparator].map((name) => league.names.indexOf(name));
  if (one < 0 || other < 0 || one === other) return null;
  const [first, second] = [Math.min(one, other), Math.max(one, other)];
  const [effect, lower, upper] = league.cells[first * league.names.length - (first * (first + 1)) / 2 + second - first - 1];
  return one < other ? { effect, lower, upper } : { effect: 0 - effect, lower: 0 - upper, upper: 0 - lower };
}

function rulesAgainst(data, profile, classes) {
  const holds = (rule) => profile.conditions.includes(rule.condition) || (given(profile.egfr) && profile.egfr < (rule.egfr_under ?? 0));
  const touches = (rule) => rule.classes.some((name) => classes.includes(name) && !(rule.only_starting && profile.current.includes(name)));
  return data.contraindications.filter((rule) => holds(rule) && touches(rule));
}

function recommend(data, asked) {
  const profile = { ...asked, current: asked.current.map(plain), conditions: asked.conditions.map(plain) };
  const error = faultOf(data, profile);
  if (error) return { error };
  const stratum = stratumOf(data, profile);
  const doubts = doubtsAbout(data, profile, stratum);
  const current = data.classes.filter((name) => profile.current.includes(name)).join("+");
  const against = stratum?.league.names.includes(current) ? current : data.reference;
  const apart = (one, other) => ((found) => !!found && found.lower * found.upper > 0)(difference(stratum.league, one, other));
  const options = [];
  const removed = [];
  for (const option of stratum?.options ?? []) {
    const classes = option.treatment.split("+");
    const rules = rulesAgainst(data, profile, classes);
    const quoted = (removes) => rules.filter((rule) => rule.removes === removes).map((rule) => `${rule.label} (${rule.source}).`);
    if (quoted(true).length) {
      removed.push({ treatment: option.treatment, reasons: quoted(true) });
      continue;
    }
    // A tie runs from its first member to the last that cannot be told apart from her.
    const head = options.length && options.find((one) => one.place === options[options.length - 1].place);
    options.push({
      ...option,
      place: head && !apart(head.treatment, option.treatment) ? head.place : options.length + 1,
      difference: difference(stratum.league, option.treatment, against),
      switching: against === current ? difference(stratum.switching, option.treatment, current) : null,
      drugs: classes.length,
      changes: classes.filter((name) => !profile.current.includes(name)).length + profile.current.filter((name) => !classes.includes(name)).length,
      cautions: [...quoted(false), ...(option.extrapolated ? ["Its users are unlike much of the stratum."] : [])],
    });
  }
  if (removed.length && !options.length) doubts.push("Every ranked regimen is contraindicated.");
  const answer = { synthetic: data.synthetic, stratum: stratum?.name ?? null, confident: !doubts.length, doubts, current, against, options, removed };
  answer.views = doubts.length ? {} : views(options, current);
  return { ...answer, text: worded(data, profile, stratum, answer) };
}

// The paper's three ways to choose. Among equals, the better rank wins.
function views(options, current) {
  const near = options.slice(0, NEAR_THE_TOP);
  const least = (some, key) => some.reduce((best, one) => (one[key] < best[key] ? one : best)).treatment;
  const above = near.slice(0, near.some((one) => one.treatment === current) ? near.findIndex((one) => one.treatment === current) : undefined);
  const simple = near.filter((one, place) => place < 3 || one.place <= near[Math.min(2, near.length - 1)].place);
  return { best: near[0].treatment, smallest_change: above.length ? least(above, "changes") : current, fewest_drugs: least(simple, "drugs") };
}

function worded(data, profile, stratum, answer) {
  const ranged = (found, digits = 2) => (found ? `${found.effect.toFixed(digits)} (${found.lower.toFixed(digits)} to ${found.upper.toFixed(digits)})` : "");
  const { options, against, current } = answer;
  const lines = ["This is research evidence for a clinician's judgement, not advice for a patient."];
  if (stratum) lines.push(`Stratum ${stratum.name}: ${stratum.about}. The study's patients began with ${data.baseline.label} at ${data.baseline.min} or more.`);
  if (current && options.length && against !== current) lines.push(`The current regimen has no rank here, so differences are against ${against}.`);
  if (!given(profile.egfr) && options.length) lines.push("No eGFR was given, so the rules on kidney function were not applied.");
  const titles = { best: "Best overall", smallest_change: "Smallest change from today", fewest_drugs: "Fewest drugs near the top" };
  const tied = (option) => options.filter((one) => one.place === option.place).length - 1;
  const picks = Object.entries(answer.views).map(([key, name]) => {
    const option = options.find((one) => one.treatment === name);
    const notes = [tied(option) && `tied with ${tied(option)} more`, name === current && "the current regimen", option.cautions.length && "see its cautions"];
    if (against === current && option.difference && option.difference.lower * option.difference.upper <= 0) notes.push("not clearly better than today's");
    return `${titles[key]}: ${name}${notes.some(Boolean) ? ` (${notes.filter(Boolean).join("; ")})` : ""}`;
  });
  const cautions = [...new Set(options.flatMap((one) => one.cautions))];
  const letter = (caution) => String.fromCharCode(97 + cautions.indexOf(caution));
  const columns = {
    Place: (one) => `${one.place}${tied(one) ? " tied" : ""}`,
    Regimen: (one) => one.treatment + (one.treatment === current ? " (current)" : ""),
    Cautions: (one) => one.cautions.map(letter).sort().join(" "),
    [`${data.baseline.label} difference from ${against}`]: (one) => ranged(one.difference),
    "Effect of switching, in new users": (one) => ranged(one.switching),
    Patients: (one) => String(one.patients ?? ""),
    ...Object.fromEntries(data.harms.map((name) => [`${name[0].toUpperCase()}${name.slice(1)}, a year`, (one) => one.harms[name]?.toFixed(2) ?? ""])),
    "Benefit-risk score": (one) => ranged(one.score, 0),
  };
  const shown = Object.entries(columns).filter(([, cell]) => options.some(cell));
  return {
    warnings: [...(data.synthetic ? ["SYNTHETIC DATA: these results say nothing of real patients."] : []), ...answer.doubts.map((doubt) => `No confident recommendation. ${doubt}`)],
    lines,
    picks,
    columns: shown.map(([title]) => title),
    rows: options.map((one) => shown.map(([, cell]) => cell(one))),
    cautions: cautions.map((caution) => `${letter(caution)}: ${caution}`),
    removed: [...new Set(answer.removed.flatMap((one) => one.reasons))].map(
      (reason) => `${reason} Removed: ${answer.removed.filter((one) => one.reasons.includes(reason)).map((one) => one.treatment).join(", ")}.`,
    ),
  };
}
