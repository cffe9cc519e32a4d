package ec2

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/coordinator/provision/provisiontest"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/internal/testing/mototest"
	"github.com/leasehold-dev/leasehold/lease"
)

type fixture struct {
	*Provisioner
	proxy  *mototest.Proxy
	launch provision.Launch
	time   *clockwork.FakeClock
	moto   string
}

func (f fixture) start(t *testing.T) provision.Ref {
	t.Helper()
	_, err := f.Launch(t.Context(), f.launch)
	require.NoError(t, err)
	return f.launch.Ref().With(launchtest.Await(t, f, f.launch.Ref(), provision.Running))
}

func (f fixture) look(t *testing.T, ref provision.Ref) provision.Observation {
	t.Helper()
	seen, err := f.Observe(t.Context(), ref)
	require.NoError(t, err)
	return seen
}

// The cases run in turn, because moto's state is not safe under concurrent requests.
func TestAgainstMoto(t *testing.T) {
	mototest.Setenv(t)
	endpoint := mototest.Start(t)
	for _, c := range []struct {
		name     string
		template mototest.Template
		test     func(*testing.T, fixture)
	}{
		{name: "life", test: life},
		{name: "life with a volume that outlives its instance", template: mototest.Template{KeepVolume: true}, test: life},
		{name: "the whole contract", test: contract},
		{name: "no capacity", test: noCapacity},
		{name: "lost reply", test: lostReply},
		{name: "refusals", test: refusals},
		{name: "flapping", test: flapping},
		{name: "lingering volume of an aged-out instance", test: lingering},
		{name: "paging", test: paging},
		{name: "lost tags", template: mototest.Template{KeepVolume: true}, test: lostTags},
		{name: "user data", template: mototest.Template{UserData: startScript}, test: userData},
		{name: "throttled launches", test: throttledLaunches},
		{name: "outages", test: outages},
		{name: "a source of credentials that is down", test: credentialsOutage},
		{name: "a host that refuses connections", test: unreachable},
		{name: "an endpoint that serves only EC2", test: endpointWithoutSTS},
		{name: "the template is read once in a while", test: templateReads},
		{name: "persistent Spot request", template: mototest.Template{Spot: types.SpotInstanceTypePersistent}, test: persistentSpot},
		{name: "one-time Spot request", template: mototest.Template{Spot: types.SpotInstanceTypeOneTime}, test: func(t *testing.T, f fixture) { f.start(t) }},
		{name: "subnet in a network interface", test: subnetInInterface},
		{name: "endings", test: endings},
		{name: "the cost of many lives", test: costOfLives},
		{name: "a survey proves what Observe does", template: mototest.Template{KeepVolume: true}, test: surveyAgreesWithObserve},
		{name: "a survey bounds its lookups", test: boundedLookups},
		{name: "terminating from a survey", test: terminateFromSurvey},
		{name: "console output", test: consoleOutput},
	} {
		t.Run(c.name, func(t *testing.T) {
			proxy := mototest.NewProxy(t, endpoint)
			t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
			p, err := New(t.Context(), config.Provisioner{Region: mototest.Region, Endpoint: proxy.URL, LaunchTemplate: c.template.Create(t, endpoint)})
			require.NoError(t, err)
			clock := clockwork.NewFakeClock()
			p.clock = clock
			c.test(t, fixture{p, proxy, launchtest.NewLaunch(), clock, endpoint})
		})
	}
}

func contract(t *testing.T, f fixture) {
	provisiontest.Run(t, provisiontest.Subject{Open: func(*testing.T) provision.Provisioner { return f.Provisioner }})
}

func life(t *testing.T, f fixture) {
	launchtest.Life(t, f, f, launchtest.NewLaunch())
	require.Equal(t, 1, f.proxy.Created())
	location, err := f.Location(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, "ec2:"+mototest.Account+":"+mototest.Region, location)
	require.Equal(t, 1, f.proxy.Calls("GetCallerIdentity"))
}

func noCapacity(t *testing.T, f fixture) {
	f.proxy.Inject(mototest.NoCapacity(1))
	f.proxy.Inject(mototest.Fault{Action: "RunInstances", At: mototest.OnCreate, Status: http.StatusBadRequest, Code: "VcpuLimitExceeded", Times: 1})
	f.proxy.Inject(mototest.Fault{Action: "RunInstances", At: mototest.OnCreate, Status: http.StatusBadRequest, Code: "SpotMaxPriceTooLow", Times: 1})
	for _, code := range []string{"InsufficientInstanceCapacity", "VcpuLimitExceeded", "SpotMaxPriceTooLow"} {
		_, err := f.Launch(t.Context(), f.launch)
		require.ErrorIs(t, err, provision.ErrNoCapacity)
		require.NotErrorIs(t, err, provision.ErrUnavailable)
		require.Equal(t, code, provision.DetailOf(err))
	}
	require.Equal(t, 3, f.proxy.Calls("RunInstances"))
	f.start(t)
	require.Equal(t, 1, f.proxy.Created())
}

func lostReply(t *testing.T, f fixture) {
	f.launch.First, f.launch.Secrets = true, provision.Secrets{"a": provision.NewSecret("1"), "b": provision.NewSecret("2")}
	f.proxy.Inject(mototest.LostLaunch(1))
	_, err := f.Launch(t.Context(), f.launch)
	launchtest.RequireUnknown(t, err)
	worker := f.look(t, f.launch.Ref()).Worker

	// While the instance is not listed, only the token stands between a resend and a second one.
	f.proxy.Hide(string(worker), true)
	f.proxy.Inject(mototest.NoCapacity(-1))
	f.launch.First = false
	seen, err := f.Launch(t.Context(), f.launch)
	require.NoError(t, err)
	require.Equal(t, worker, seen.Worker)

	f.launch.First, f.launch.Secrets["a"] = true, provision.NewSecret("rotated")
	_, err = f.Launch(t.Context(), f.launch)
	launchtest.RequireUnknown(t, err)
	f.proxy.Hide(string(worker), false)
	f.launch.First = false
	require.Equal(t, worker, f.start(t).Worker)
	require.Equal(t, 1, f.proxy.Created())
}

func refusals(t *testing.T, f fixture) {
	for _, fault := range []mototest.Fault{
		{Action: "RunInstances", Status: http.StatusForbidden, Code: "UnauthorizedOperation"},
		{Action: "RunInstances", Status: http.StatusServiceUnavailable, Code: "RequestLimitExceeded"},
		{Action: "DescribeLaunchTemplateVersions", Status: http.StatusBadRequest, Code: "InvalidLaunchTemplateName.NotFoundException"},
	} {
		fault.Times = 2
		f.time.Advance(templateLifetime)
		f.proxy.Inject(fault)
		f.launch.First = true
		_, err := f.Launch(t.Context(), f.launch)
		require.ErrorIs(t, err, provision.ErrRefused)
		require.ErrorContains(t, err, fault.Code)
		require.Equal(t, fault.Code, provision.DetailOf(err))
		f.launch.First = false
		_, err = f.Launch(t.Context(), f.launch)
		launchtest.RequireUnknown(t, err)
	}
	f.launch.First, f.launch.Residency = true, []lease.Region{"eu-west-1"}
	_, err := f.Launch(t.Context(), f.launch)
	require.ErrorIs(t, err, provision.ErrRefused)
	require.Zero(t, f.proxy.Created())
}

func flapping(t *testing.T, f fixture) {
	ref := f.start(t)
	for range 2 {
		f.proxy.Hide(string(ref.Worker), true)
		require.NoError(t, f.Terminate(t.Context(), ref))
		require.Equal(t, provision.NotFound, f.look(t, ref).State)
		f.proxy.Hide(string(ref.Worker), false)
		require.Equal(t, provision.Running, f.look(t, ref).State)
	}
	f.proxy.Hide(string(ref.Volumes[0]), true)
	require.Equal(t, ref.Volumes, f.look(t, ref).Remaining())
}

func lingering(t *testing.T, f fixture) {
	ref := f.start(t)
	f.proxy.Linger(string(ref.Volumes[0]), true)
	require.NoError(t, f.Terminate(t.Context(), ref))
	require.Equal(t, ref.Volumes, launchtest.Await(t, f, ref, provision.Terminated).Remaining())
	f.proxy.Hide(string(ref.Worker), true)
	f.proxy.Linger(string(ref.Volumes[0]), false)
	require.Equal(t, provision.Observation{State: provision.NotFound, Volumes: []provision.Volume{{ID: ref.Volumes[0], Deleted: true}}}, f.look(t, ref))
}

func paging(t *testing.T, f fixture) {
	for i := range 3 {
		f.launch.Run = lease.RunID("run-" + strconv.Itoa(i))
		f.start(t)
	}
	f.proxy.Page(1)
	before := f.proxy.Calls("DescribeVolumes")
	resources, err := f.List(t.Context(), f.launch.Owner)
	require.NoError(t, err)
	require.Len(t, resources, 6)
	require.Equal(t, before+3, f.proxy.Calls("DescribeVolumes"))
}

func lostTags(t *testing.T, f fixture) {
	ref := f.start(t)
	worker, volume := string(ref.Worker), string(ref.Volumes[0])
	_, err := f.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{
		Resources: []string{worker, volume}, Tags: []types.Tag{{Key: aws.String(markTag), Value: aws.String("other")}},
	})
	require.NoError(t, err)
	require.ErrorContains(t, f.Terminate(t.Context(), ref), worker)
	require.Equal(t, provision.Running, f.look(t, ref).State)
	_, err = f.ec2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{worker}})
	require.NoError(t, err)
	require.ErrorContains(t, f.Terminate(t.Context(), ref), volume)
	require.Equal(t, ref.Volumes, f.look(t, ref).Remaining())
}

func userData(t *testing.T, f fixture) {
	f.launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	stored, err := f.ec2.DescribeInstanceAttribute(t.Context(), &ec2.DescribeInstanceAttributeInput{
		InstanceId: aws.String(string(f.start(t).Worker)), Attribute: types.InstanceAttributeNameUserData,
	})
	require.NoError(t, err)
	parts := partsOf(t, *stored.UserData.Value)
	require.Contains(t, parts["text/cloud-boothook"], base64.StdEncoding.EncodeToString([]byte("hunter2")))
	require.Equal(t, encode(startScript), parts["text/plain"])
}
