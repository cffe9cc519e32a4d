package main

import (
	"context"
	"slices"
	"time"
)

const (
	clients = 256
	slots   = 512
	// nearby is the round trip to an etcd in the same region.
	nearby = 5 * time.Millisecond
)

// comparison is one row of the report: a figure that is worked out round by round.
type comparison struct {
	name   string
	what   string
	target target
	of     []contender
	figure func(s []sample) float64
}

func throughput(s []sample) float64 { return s[0].perSecond / s[1].perSecond }

func latency(s []sample) float64 { return float64(s[0].median) / float64(s[1].median) }

// smallestShare is the least that one of three replicas got, as a part of an even share.
func smallestShare(s []sample) float64 {
	cycles, total := make([]float64, 3), 0.0
	for client, n := range s[0].byClient {
		cycles[client%3] += float64(n)
		total += float64(n)
	}
	return 3 * slices.Min(cycles) / total
}

func (b *bench) comparisons(keys *signers) []comparison {
	library := load{slots: slots}.contender("leasehold", clients)
	replicas := load{slots: slots, replicas: 3}.contender("leasehold, 3 replicas", clients)
	proof := load{slots: slots, signers: keys}.contender("leasehold, proof pool", clients)
	again := load{slots: slots}.contender("leasehold, beside the counter", clients)
	counter := textbook{slots: slots, quota: slots}
	overHTTP := load{slots: slots, overHTTP: true}.contender("leasehold over HTTP", clients)
	mutex, book := mutexes("mutex", clients, clients), textbook{slots: slots}.contender("textbook", clients)
	pair := func(a, b contender) []contender { return []contender{a, b} }
	contended := pair(load{slots: 2}.contender("leasehold, 2 slots", 64), mutexes("two mutexes", 64, 2))
	alone := pair(load{slots: slots}.contender("leasehold, 1 client", 1), mutexes("mutex, 1 client", 1, 1))
	return []comparison{
		{"mutex", "256 clients, against Mutexes that nobody contends for", atLeast(1.3), pair(library, mutex), throughput},
		{"textbook", "256 clients, against the textbook design", atLeast(3.5), pair(library, book), throughput},
		{"replicas", "256 clients over 3 replicas, against one", atLeast(0.7), pair(replicas, library), throughput},
		{"replicas-share", "the smallest share of those replicas, against an even one", atLeast(0.5), []contender{replicas}, smallestShare},
		{"quota", "those replicas at a quota of 128, against no wait", target{}, pair(load{slots: slots, replicas: 3, quota: clients / 2}.contender("leasehold, 3 at a quota", clients), replicas), throughput},
		{"contended", "64 clients on 2 slots, against two Mutexes", atLeast(1.8), contended, throughput},
		{"latency", "1 client's median cycle, against a Mutex's", atMost(1.7), alone, latency},
		{"http", "256 clients over HTTP, against the library", target{}, pair(overHTTP, library), throughput},
		{"http-mutex", "256 clients over HTTP, against Mutexes", atLeast(0.8), pair(overHTTP, mutex), throughput},
		{"proof", "a proof pool with ES256, against a release pool", target{}, pair(proof, library), throughput},
		{"proof-mutex", "a proof pool with ES256, against Mutexes", atLeast(0.55), pair(proof, mutex), throughput},
		{"proof-ceiling", "a proof pool, against its signatures alone", target{}, pair(proof, keys.ceiling("signatures alone", clients)), throughput},
		{"mutex-5ms", "as mutex, at 5 ms from etcd", target{}, atDistance(nearby, library, mutex), throughput},
		{"textbook-5ms", "as textbook, at 5 ms from etcd", target{}, atDistance(nearby, library, book), throughput},
		{"contended-5ms", "as contended, at 5 ms from etcd", target{}, atDistance(nearby, contended...), throughput},
		{"latency-5ms", "as latency, at 5 ms from etcd", target{}, atDistance(nearby, alone...), latency},
		{"renewals", "beside 10,000 holders that renew every 10 s, against none", atLeast(0.75), pair(load{slots: slots, holders: 10_000 / b.shrink}.contender("leasehold, 10,000 holders", clients), library), throughput},
		{"counter", "256 clients, against the textbook design with a quota counter", target{}, pair(again, counter.contender("textbook with counter", clients)), throughput},
	}
}

// compare measures the rows that set two contenders side by side. Those with a starving contender come last, by
// themselves. Their runs are long and mostly idle, and would put much time between the two sides of every other
// ratio.
func (b *bench) compare(ctx context.Context) error {
	keys, err := newSigners()
	if err != nil {
		return err
	}
	var quick, slow []comparison
	for _, row := range b.comparisons(keys) {
		switch {
		case !b.wants(row.name):
		case slices.ContainsFunc(row.of, func(c contender) bool { return c.starves }):
			slow = append(slow, row)
		default:
			quick = append(quick, row)
		}
	}
	if err := b.alternate(ctx, quick, b.rounds); err != nil {
		return err
	}
	return b.alternate(ctx, slow, min(b.rounds, 3))
}

// alternate runs each contender once a round, so that a slow minute weighs on both sides of a ratio.
func (b *bench) alternate(ctx context.Context, rows []comparison, rounds int) (err error) {
	figures := make([][]float64, len(rows))
	for range rounds {
		round := map[string]sample{}
		for i, row := range rows {
			samples := make([]sample, len(row.of))
			for j, c := range row.of {
				_, done := round[c.name]
				if !done {
					round[c.name], err = b.measure(ctx, c)
					if err != nil {
						return err
					}
					b.report.addRun(c.name, round[c.name])
				}
				samples[j] = round[c.name]
			}
			figures[i] = append(figures[i], row.figure(samples))
		}
	}
	for i, row := range rows {
		b.report.add(row.name, row.what, row.target, figures[i]...)
	}
	return nil
}
