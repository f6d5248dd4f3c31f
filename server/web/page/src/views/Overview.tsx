// What was recorded, how the threads spent their time, and which metrics the tables show.

import { colouring } from "../colours";
import { Empty } from "../controls/choices";
import { Icon, Swatch } from "../controls/icons";
import { preferences } from "../preferences";
import { useQuery } from "../query";
import { selectedFunction, selectFunction } from "../selection";
import { experiment, toggled } from "../session";
import { count } from "../words";
import { Table } from "./Table";

export function Overview() {
  const { answer, error } = useQuery("overview", null);
  if (!answer) return <Empty>{error}</Empty>;
  return (
    <div class="overview">
      <code class="command">{answer.command}</code>
      {answer.warnings.map((warning) => (
        <p key={warning} class="warning">
          <Icon name="warning" /> {warning}
        </p>
      ))}
      <div class="columns">
        <div>
          {answer.states.length > 0 && (
            <section aria-label="Time by state">
              <h3>Total time by state</h3>
              <div class="states">
                {answer.states.map(([state, { share }]) => (
                  <i
                    key={state}
                    title={state}
                    style={{ flexGrow: share, background: colouring.value(state) }}
                  />
                ))}
              </div>
              <p class="legend">
                {answer.states.map(([state, { text, percent }]) => (
                  <span key={state}>
                    <Swatch colour={colouring.value(state)} /> {state} <b>{text}</b>{" "}
                    <span class="quiet">{percent}</span>
                  </span>
                ))}
              </p>
            </section>
          )}
          <section aria-label="Preview">
            <h3>Preview of the tables</h3>
            <Table
              label="Preview"
              contents={{ of: "functions" }}
              titles={["Function", "Place"]}
              preview={5}
              selected={selectedFunction.value?.key}
              select={(row) => row.function && selectFunction(row.function)}
            />
          </section>
          <section aria-label="Run">
            <h3>Run</h3>
            <Facts facts={answer.facts} />
          </section>
        </div>
        <Metrics />
      </div>
    </div>
  );
}

export function Facts({ facts }: { facts: [string, string][] }) {
  return (
    <dl>
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Metrics() {
  const checked = preferences.metrics;
  return (
    <section class="metrics" aria-label="Metrics">
      <h3>Metrics in the tables</h3>
      {experiment.value?.metrics.map(({ name, description, total, samples }) => {
        const isChosen = name === experiment.value?.metric;
        const basis = samples === null ? "Exact" : `Estimated from ${count(samples, "sample")}`;
        return (
          <label key={name} title={isChosen ? `${basis}. The chosen metric always shows.` : basis}>
            <input
              type="checkbox"
              aria-label={name}
              checked={isChosen || checked.value.includes(name)}
              disabled={isChosen}
              onChange={() => (checked.value = toggled(checked.value, name))}
            />
            <span>{name}</span>
            <b>{total}</b>
            <span class="quiet">{description}</span>
          </label>
        );
      })}
    </section>
  );
}
