// The tab that says when to stop: the share of the guesses that is right.

const ENOUGH = 30; // photos in a check, after which the interval is about 30 points wide or less

const checkTab = { id: "check", title: "Check", content: whenToStop };
const span = ({ interval }) => interval.map(percent).join(" to ");
const tally = (round) => `${numeral(round.right)} of ${numeral(round.checked)} right, so likely ${span(round)}`;

function checkProgress() {
  const { now } = state.view.checks;
  return now.checked
    ? `${tally(now)}. ${now.checked < ENOUGH ? `${ENOUGH - now.checked} to go.` : "You may stop."}`
    : `${ENOUGH} to go.`;
}

function whenToStop() {
  const { now, rounds, overall, row } = state.view.checks;
  const guesses = state.view.sources.filter((source) => source === GUESS).length;
  const wrong = now.interval.map((share) => numeral(Math.round((1 - share) * guesses))).reverse();
  const verdict = now.checked
    ? [
        h("b", percent(now.right / now.checked)),
        ` of the guesses are right, likely ${span(now)}. So ${wrong.join(" to ")} of the ${numeral(guesses)} are wrong.`,
      ]
    : `${rounds.length ? "The guesses have changed since the last check" : "No guess has been checked yet"}.`;
  const line = (title, round) => {
    const [low, high, share] = [...round.interval, round.right / round.checked].map((value) => 100 * value);
    const bar = h(
      "span.interval",
      h("i", { style: `left: ${low}%; right: ${100 - high}%` }),
      h("b", { style: `left: ${share}%` }),
    );
    return h("p.round", h("span", title), bar, h("span", tally(round)));
  };
  return [
    heading(
      "When to stop",
      `Judge ${ENOUGH} guesses that are drawn at random. Stop working once the share that is right is enough for you.`,
    ),
    h(
      "div.card.verdict",
      row === null
        ? h("p", "Every photo has an answer.")
        : [h("p#share", verdict), primary(now.checked ? "Check more" : "Start a check", askCheck)],
    ),
    rounds.length > 0 &&
      section(
        "rounds",
        "As the work went on",
        "from 0 to 100% right",
        h(
          "div.card",
          rounds.map((round) => line(`After step ${round.step}`, round)),
          rounds.length > 1 && line("All together", overall),
        ),
      ),
    h(
      "p.soft.aside",
      "The intervals are 95% ones. Only the draws count, never Questions or photos that you picked. Cannot tell counts as wrong. Each verdict is also saved as an answer.",
    ),
  ];
}
