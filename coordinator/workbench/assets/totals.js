// Adds up the rows of /v1/usage, and charts them hour by hour or day by day.

import { axis, barChart } from './charts.js';
import { amount, count, hourOf, span, utcDay } from './format.js';

export const stepMs = { hour: 3_600_000, day: 86_400_000 };

export const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);

export const unitHours = (rows) => sum(rows, 'unit_seconds') / 3600;

/** The start of the hour, or the day in UTC, that has a time. */
export const startOf = (step, time) => time - (time % stepMs[step]);

/** Splits an answer into its steps, including those in which nothing was used. */
export function byStep({ since, until, rows, step }) {
  const grouped = Map.groupBy(rows, (row) => startOf(step, Date.parse(row.start)));
  const columns = [];
  for (let start = startOf(step, Date.parse(since)); start < Date.parse(until); start += stepMs[step]) {
    columns.push({ start, label: step === 'day' ? utcDay(start) : hourOf(start), rows: grouped.get(start) ?? [] });
  }
  return columns;
}

function chart(usage, look, partsOf) {
  const columns = byStep(usage);
  const labels = axis(columns[0]?.label, columns.length > 1 && columns.at(-1).label);
  return barChart({ ...look, labels }, columns.map(({ label, rows }) => ({ label, parts: partsOf(rows) })));
}

/** `series` splits the bars. Each is {name, tone, has(row)}. */
export function unitHoursChart(usage, series = [{ name: 'unit-hours', tone: 'good', has: () => true }]) {
  const look = { title: `Unit-hours each ${usage.step}`, summary: `${amount(unitHours(usage.rows))} in all`, format: amount, least: 0.01 };
  return chart(usage, look, (rows) => series.map(({ name, tone, has }) => ({ name, tone, value: unitHours(rows.filter(has)) })));
}

export function leasesChart(usage) {
  const look = { title: `Leases each ${usage.step}`, summary: `${count(sum(usage.rows, 'leases'))} admitted · ${count(sum(usage.rows, 'failed'))} failed`, format: count };
  // A lease can fail in a later step than the one that admitted it.
  return chart(usage, look, (rows) => [
    { name: 'failed', tone: 'bad', value: sum(rows, 'failed') },
    { name: 'others', tone: 'plain', value: Math.max(0, sum(rows, 'leases') - sum(rows, 'failed')) },
  ]);
}

export function waitingChart(usage) {
  const format = (seconds) => span(1000 * seconds);
  const look = { title: `Time waited each ${usage.step}`, summary: `${format(sum(usage.rows, 'waited_seconds'))} in all`, format };
  return chart(usage, look, (rows) => [{ name: 'waited', tone: 'wait', value: sum(rows, 'waited_seconds') }]);
}
