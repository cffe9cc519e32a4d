package ec2

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/internal/testing/loopback"
	"github.com/leasehold-dev/leasehold/internal/testing/mototest"
)

// withoutRetries spares a test the SDK's pauses.
func withoutRetries(endpoint string) aws.Config {
	sdk := mototest.Config(endpoint)
	sdk.RetryMaxAttempts = 1
	return sdk
}

// through returns the fixture with a new provisioner, which has another SDK config.
func (f fixture) through(t *testing.T, sdk aws.Config) fixture {
	t.Helper()
	var err error
	f.Provisioner, err = NewWithSDK(sdk, f.cfg)
	require.NoError(t, err)
	f.clock = f.time
	return f
}

func throttledLaunches(t *testing.T, f fixture) {
	f.proxy.Limit(0)
	for range 5 {
		f.startAnother(t)
	}
	f.launch.First = true
	_, err := f.Launch(t.Context(), f.launch)
	require.ErrorIs(t, err, provision.ErrUnavailable)
	require.ErrorIs(t, err, provision.ErrRefused)
	require.Equal(t, "RequestLimitExceeded", provision.DetailOf(err))

	f.launch.First = false
	_, err = f.Launch(t.Context(), f.launch)
	require.ErrorIs(t, err, provision.ErrUnavailable)
	launchtest.RequireUnknown(t, err)
	require.Equal(t, []int{5, 2}, []int{f.proxy.Created(), f.proxy.Throttled()})
}

func outages(t *testing.T, f fixture) {
	ctx, ref := t.Context(), f.start(t)
	next := launchtest.NewLaunch()
	next.First = true
	launch := func(f fixture) error { _, err := f.Launch(ctx, next); return err }
	for _, c := range []struct {
		action string
		call   func(fixture) error
	}{
		{"GetCallerIdentity", func(f fixture) error { _, err := f.Location(ctx); return err }},
		{"DescribeLaunchTemplateVersions", launch},
		{"RunInstances", launch},
		{"DescribeInstances", func(f fixture) error { _, err := f.Observe(ctx, ref); return err }},
		{"DescribeVolumes", func(f fixture) error { _, err := f.ObserveAll(ctx, []provision.Ref{ref}); return err }},
		{"DescribeVolumes", func(f fixture) error { _, err := f.List(ctx, ref.Owner); return err }},
		{"TerminateInstances", func(f fixture) error { return f.Terminate(ctx, ref) }},
		{"GetConsoleOutput", func(f fixture) error { _, err := f.ReadLog(ctx, ref, 0, 1); return err }},
	} {
		for code, status := range map[string]int{"Throttling": 400, "Unavailable": 503, "InternalError": 500, "AccessDenied": 403} {
			f.proxy.Inject(mototest.Fault{Action: c.action, Status: status, Code: code, Times: 1})
			err := c.call(f.through(t, withoutRetries(f.proxy.URL)))
			require.Equal(t, code, provision.DetailOf(err), "%s: %v", c.action, err)
			if status == http.StatusForbidden {
				require.NotErrorIs(t, err, provision.ErrUnavailable)
			} else {
				require.ErrorIs(t, err, provision.ErrUnavailable)
			}
			if c.action == "RunInstances" && status >= http.StatusInternalServerError {
				launchtest.RequireUnknown(t, err)
			}
		}
	}
}

func credentialsOutage(t *testing.T, f fixture) {
	sdk := withoutRetries(f.proxy.URL)
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(sdk), "arn:aws:iam::"+mototest.Account+":role/leasehold")
	sdk.Credentials = aws.NewCredentialsCache(role)
	f = f.through(t, sdk)
	f.proxy.Inject(mototest.Fault{Action: "AssumeRole", Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable", Times: -1})
	_, err := f.Location(t.Context())
	require.ErrorIs(t, err, provision.ErrUnavailable)
	_, err = f.Observe(t.Context(), f.launch.Ref())
	require.ErrorIs(t, err, provision.ErrUnavailable)
	f.proxy.Heal()
	f.start(t)
}

func unreachable(t *testing.T, f fixture) {
	reached := f.Provisioner
	f.startAnother(t)
	f.cfg.Endpoint = "http://" + loopback.Reserve(t)
	f = f.through(t, withoutRetries(f.cfg.Endpoint))
	_, err := f.Location(t.Context())
	require.ErrorIs(t, err, provision.ErrUnavailable)

	// With the template known, RunInstances is the first call to find the host gone.
	f.template.version, f.template.expires = reached.template.version, reached.template.expires
	f.launch.First = true
	_, err = f.Launch(t.Context(), f.launch)
	require.ErrorContains(t, err, "RunInstances")
	require.ErrorIs(t, err, provision.ErrUnavailable)
	require.ErrorIs(t, err, provision.ErrRefused)
}

func endpointWithoutSTS(t *testing.T, f fixture) {
	elsewhere := mototest.NewProxy(t, f.moto)
	locate := func(status int, code string) error {
		f.proxy.Inject(mototest.Fault{Action: "GetCallerIdentity", Status: status, Code: code, Times: 1})
		_, err := f.through(t, withoutRetries(elsewhere.URL)).Location(t.Context())
		return err
	}
	require.ErrorIs(t, locate(http.StatusServiceUnavailable, "Unavailable"), provision.ErrUnavailable)
	require.ErrorContains(t, locate(http.StatusForbidden, "InvalidClientTokenId"), "InvalidClientTokenId")
	_, err := f.through(t, withoutRetries(elsewhere.URL)).Location(t.Context())
	require.NoError(t, err)
	require.Zero(t, elsewhere.Calls("GetCallerIdentity"), "an endpoint that serves STS is the only one asked")

	require.NoError(t, locate(http.StatusBadRequest, "InvalidAction"))
	require.NoError(t, locate(http.StatusUnauthorized, "AuthFailure"))
	require.NoError(t, locate(http.StatusNotFound, ""))
	require.Equal(t, 3, elsewhere.Calls("GetCallerIdentity"))
	f.through(t, withoutRetries(elsewhere.URL)).start(t)
	require.Equal(t, []int{1, 0}, []int{f.proxy.Created(), elsewhere.Created()})
}

func TestADetailNamesNothingOfTheAccount(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/leasehold"
	for code, detail := range map[string]string{"UnauthorizedOperation": "UnauthorizedOperation", role: "", "Denied.123456789012": ""} {
		require.Equal(t, detail, provision.DetailOf(cleanError(&smithy.GenericAPIError{Code: code, Message: role + " may not"})))
	}
}
