package exec

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

var someRef = provision.Ref{Owner: provision.Owner{Mark: "m", Pool: "ci"}, Run: "r", Worker: "w", Volumes: []lease.VolumeID{"v"}}

// recording returns a program that always gives one reply, and a function that lists the requests so far.
func recording(t *testing.T, reply string) (*Provisioner, func() []string) {
	file := filepath.Join(t.TempDir(), "requests")
	return script(t, `cat >>"$1"; printf %s "$2"`, file, reply), func() []string {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		return strings.Fields(string(text))
	}
}

func TestAProgramMeetsOnlyTheOpsThatItOffers(t *testing.T) {
	t.Parallel()
	p, requests := recording(t, `{"location":"a"}`)
	_, err := p.ReadLog(t.Context(), someRef, 0, 10)
	require.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = p.ObserveAll(t.Context(), []provision.Ref{someRef})
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.Equal(t, []string{`{"version":1,"op":"location","region":"eu"}`}, requests())
}

func TestTheOptionalOpsAreAsDocumented(t *testing.T) {
	t.Parallel()
	const ref = `{"mark":"m","pool":"ci","run":"r","worker":"w","volumes":["v"]}`
	p, requests := recording(t, `{"location":"a","ops":["logs","observe_all","of_a_later_release"],"log":{"start":0,"data":"aGVsbG8K"},
		"observations":[{"state":"terminated","worker":"w","cause":"interrupted","detail":"reclaimed","instance_type":"big","market":"spot"}]}`)
	log, err := p.ReadLog(t.Context(), someRef, 1, 3)
	require.NoError(t, err)
	require.Equal(t, provision.Log{Start: 1, Data: []byte("ell")}, log)
	all, err := p.ObserveAll(t.Context(), []provision.Ref{someRef})
	require.NoError(t, err)
	require.Equal(t, []provision.Observation{{
		State: provision.Terminated, Worker: "w", Volumes: []provision.Volume{{ID: "v"}},
		Cause: provision.Interrupted, Detail: "reclaimed", InstanceType: "big", Market: lease.MarketSpot,
	}}, all)
	require.JSONEq(t, `{"version":1,"op":"logs","region":"eu","ref":`+ref+`,"from":1,"limit":3}`, requests()[1])
	require.JSONEq(t, `{"version":1,"op":"observe_all","region":"eu","refs":[`+ref+`]}`, requests()[2])

	_, err = p.ObserveAll(t.Context(), []provision.Ref{someRef, someRef})
	require.ErrorContains(t, err, "1 observations of 2 runs")
	other := someRef
	other.Worker = "other"
	_, err = p.ObserveAll(t.Context(), []provision.Ref{other})
	require.ErrorContains(t, err, "contradicts")
	require.ErrorIs(t, err, errors.ErrUnsupported, "so that each run is observed by itself")
	_, err = replying(t, `{"location":"a","ops":["logs"]}`).ReadLog(t.Context(), someRef, 0, 10)
	require.ErrorContains(t, err, "log is missing")
}

func TestOnlyAProgramWithOpsIsHeldToTheLaterFields(t *testing.T) {
	t.Parallel()
	observe := func(fields string) (provision.Observation, error) {
		p := replying(t, `{"location":"a","worker":"w",`+fields+`}`)
		_, err := p.Location(t.Context())
		require.NoError(t, err)
		return p.Observe(t.Context(), someRef)
	}
	for fields, want := range map[string]string{
		`"state":"terminated","cause":"OOMKilled"`:            `cause "OOMKilled" is not one of`,
		`"state":"running","cause":"stopped"`:                 "state running cannot have a cause",
		`"log":"/var/log/w","detail":{},"state":"terminated"`: "",
	} {
		seen, err := observe(fields)
		require.NoError(t, err, "the first release took this reply")
		require.Empty(t, seen.Cause)
		if want != "" {
			_, err = observe(fields + `,"ops":[]`)
			require.ErrorContains(t, err, want)
		}
	}
	_, err := replying(t, `{"log":"/var/log/w","state":"terminated","worker":"w","exit_status":"0"}`).Observe(t.Context(), someRef)
	require.ErrorContains(t, err, "exit_status")
}

func TestAnUnavailableProviderRefusesOnlyASendThatItNeverGot(t *testing.T) {
	t.Parallel()
	launch := launchtest.NewLaunch()
	launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	for _, c := range []struct {
		reply          string
		first, refused bool
	}{
		{`{"error":"unavailable","detail":"slow down, hunter2"}`, true, false},
		{`{"error":"unavailable","detail":"slow down, hunter2","not_sent":true}`, true, true},
		{`{"error":"unavailable","detail":"slow down, hunter2","not_sent":true}`, false, false},
		{`{"error":"unavailable","detail":"slow down, hunter2","not_sent":true,"worker":"w"}`, true, false},
	} {
		launch.First = c.first
		_, err := replying(t, c.reply).Launch(t.Context(), launch)
		require.ErrorIs(t, err, provision.ErrUnavailable)
		require.Equal(t, c.refused, errors.Is(err, provision.ErrRefused), "%+v", c)
		require.Equal(t, "slow down, [secret]", provision.DetailOf(err))
	}
	_, err := replying(t, `{"error":"unavailable","not_sent":true}`).Observe(t.Context(), someRef)
	require.ErrorIs(t, err, provision.ErrUnavailable)

	seen, err := replying(t, `{"state":"finished","worker":"w","detail":"bad key hunter2"}`).Launch(t.Context(), launch)
	require.NoError(t, err)
	require.Equal(t, "bad key [secret]", seen.Detail)
}
