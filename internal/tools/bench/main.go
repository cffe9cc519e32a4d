// Command bench runs Leasehold and its peers alternately against one etcd, and prints how they compare.
//
// It starts that etcd itself, as a process with fsync on and default limits. A cycle is one acquire
// and one release. Absolute figures depend on the machine, so every target is a ratio within one run.
//
//	go run ./internal/tools/bench [-rounds 9] [-time 2s] [-only REGEXP] [-json FILE]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

// settings are the command's flags.
type settings struct {
	rounds   int
	duration time.Duration
	only     *regexp.Regexp
	// shrink divides the sizes of the large workloads.
	shrink   int
	jsonPath string
	profile  string
	progress io.Writer
}

func main() {
	endpoint := os.Getenv(replicaVariable)
	if endpoint != "" {
		os.Exit(runReplica(endpoint))
	}
	s := settings{progress: os.Stderr, only: regexp.MustCompile("")}
	flag.IntVar(&s.rounds, "rounds", 9, "how many times to run each contender; at most 3 for those with a counter")
	flag.DurationVar(&s.duration, "time", 2*time.Second, "how long each run lasts")
	flag.IntVar(&s.shrink, "shrink", 1, "divide the sizes of the large workloads by this")
	flag.StringVar(&s.jsonPath, "json", "", "also write the report to this `file`")
	flag.StringVar(&s.profile, "cpuprofile", "", "write a CPU profile to this `file`")
	flag.Func("only", "run only the comparisons whose name matches this `regexp`", func(text string) (err error) {
		s.only, err = regexp.Compile(text)
		return err
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	r, err := run(ctx, s)
	stop()
	if err == nil {
		err = r.write(os.Stdout, s.jsonPath)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) (r *report, err error) {
	if s.rounds < 1 || s.duration <= 0 || s.shrink < 1 {
		return nil, errors.New("-rounds, -time and -shrink must be positive")
	}
	etcd, err := startEtcd(ctx)
	if err != nil {
		return nil, err
	}
	defer etcd.stop()
	if s.profile != "" {
		file, err := os.Create(s.profile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
		defer pprof.StopCPUProfile()
	}
	b := &bench{settings: s, etcd: etcd, report: newReport(s)}
	for _, part := range []func(context.Context) error{
		b.compare, b.idle, b.scale, b.scalePreemption, b.pools, b.quotaPools, b.quotaWorkspaces, b.resources, b.quotaKeys,
		b.floods, b.idlePools, b.reads, b.search, b.processes, b.bytesAlone, b.history,
	} {
		if err := part(ctx); err != nil {
			return nil, err
		}
	}
	if len(b.report.Results) == 0 {
		return nil, fmt.Errorf("-only %q matches no comparison", s.only)
	}
	return b.report, nil
}

// bench is one run of the command.
type bench struct {
	settings
	etcd   *etcd
	report *report
}

// wants reports whether -only matches any of the names.
func (b *bench) wants(names ...string) bool { return slices.ContainsFunc(names, b.only.MatchString) }
