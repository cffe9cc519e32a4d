package record

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	must "github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/lease"
)

// fill sets each field to something or to nothing, so that a field which is added later is covered too.
func fill(t *testing.T, random *rand.Rand, v reflect.Value) {
	t.Helper()
	if !v.CanSet() {
		return
	}
	leaveEmpty := v.Kind() != reflect.Struct && random.IntN(4) == 0
	if leaveEmpty {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		zone := time.FixedZone("", 1800*random.IntN(3))
		*target = []time.Time{{}, time.UnixMilli(random.Int64N(1 << 42)).In(zone), time.Unix(0, random.Int64()).UTC()}[random.IntN(3)]
		return
	case *json.RawMessage:
		*target = json.RawMessage(`{ "a": ["<b>", 1.50] }`)
		return
	}
	switch v.Kind() {
	case reflect.String:
		texts := []string{"plain", "{", `"`, `\`, "<&>", "\n\x00\x7f", "größe\u2028", "\xff", "~ #"}
		v.SetString(texts[random.IntN(len(texts))] + texts[random.IntN(2)])
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(random.Uint64()) >> random.IntN(64))
	case reflect.Float64:
		v.SetFloat(random.ExpFloat64() * 1000)
	case reflect.Uint8:
		v.SetUint(random.Uint64N(256))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, random, v.Elem())
	case reflect.Slice:
		n := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(t, random, v.Index(i))
		}
	case reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(t, random, key)
		fill(t, random, element)
		v.Set(reflect.MakeMap(v.Type()))
		if random.IntN(3) > 0 {
			v.SetMapIndex(key, element)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, random, field)
		}
	default:
		t.Fatalf("cannot fill a %s", v.Type())
	}
}

const format2ID lease.ID = "p-9222222232222222"

func TestSlotOfFormat1HasOnlyTheWorkOfItsHolder(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		holder := Holder{ID: "p-2222222222222222"}
		fill(t, random, reflect.ValueOf(&holder.Work).Elem())
		summary := struct {
			ID lease.ID `json:"lease"`
			Work
		}{holder.ID, holder.Work}
		must.Equal(t, `{"state":"","generation":0,"holder":`+string(appendJSON(nil, summary))+"}", string(Encode(&Slot{Holder: &holder})))
	}
}

// asRead returns the JSON of what encoding/json reads back of a value, which has mended any text that is not UTF-8.
func asRead[T any](t *testing.T, value T) string {
	t.Helper()
	var read T
	must.NoError(t, json.Unmarshal(appendJSON(nil, value), &read))
	return string(appendJSON(nil, read))
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func TestAttemptLosesNothingByBeingAbridged(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		a := Attempt{ID: format2ID}
		fill(t, random, reflect.ValueOf(&a.Lease).Elem())
		a.State, a.TTL, a.Claim = lease.StateEnded, lease.Duration(time.Minute), &Claim{Slot: 3}
		a.QuarantinedFor = "" // Ending a lease clears it.
		a.Stop = oneOf(random, nil, &Stop{Reason: lease.ReasonRevoked, Note: "stuck", Grace: lease.Duration(time.Second)})
		a.With, a.Members, a.MemberOf = nil, nil, oneOf(random, "", format2ID)
		if a.MemberOf == "" && random.IntN(2) == 0 {
			a.With, a.Members = []lease.Member{{Pool: "p", Units: 1}}, []Member{{ID: format2ID, Reopen: lease.ReopenProof}}
		}
		a.Reopen = oneOf(random, lease.ReopenProof, lease.ReopenRelease)
		a.Tenant, a.Workspace, a.Job, a.Attempt = "acme", "web", oneOf(random, "a", "a/b#2/c", "#", "/"), oneOf(random, 1, 12)
		a.Units, a.Class = oneOf(random, 1, 2), oneOf(random, lease.ClassWorkflowPhase, lease.ClassMaintenance)
		a.AdmittedAt = oneOf(random, a.AskedAt, time.UnixMilli(7).UTC())

		read, err := DecodeAttempt(keys.Attempt("p", a.Scope, a.Job, a.Attempt), Encode(&a))
		must.NoError(t, err)
		must.Equal(t, asRead(t, a), asRead(t, *read))
		replay, err := Decode[Replay](Encode(&a))
		must.NoError(t, err)
		must.Equal(t, a.ID, replay.Lease)
	}
}

func TestEventsLoseNothingByBeingAbridged(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		events := Events{Format: Format2, Commit: "c", At: time.UnixMilli(7).UTC(), Platform: "local", By: "r1", Events: make([]lease.Event, 2)}
		for i := range events.Events {
			fill(t, random, reflect.ValueOf(&events.Events[i]).Elem())
			events.Events[i].Platform, events.Events[i].By = oneOf[lease.Platform](random, "local", "other"), oneOf[lease.Actor](random, "r1", "r2")
		}
		aboutPool, aboutLease := &events.Events[0], &events.Events[1]
		aboutPool.State = ""
		aboutLease.Kind = oneOf(random, lease.EventAdmitted, lease.EventReleased, lease.EventQueued)
		aboutLease.State, aboutLease.Reason = oneOf(random, lease.States()...), oneOf(random, lease.ReasonAdmitted, lease.ReasonReleased, lease.ReasonExpired)
		aboutLease.Attempt, aboutLease.Units = oneOf(random, 1, 2), oneOf(random, 1, 2)
		aboutLease.Class = oneOf(random, lease.ClassWorkflowPhase, lease.ClassMaintenance)
		aboutLease.Workspace = oneOf(random, lease.LocalWorkspace, "web")

		list := NewEventList(events).Append(aboutPool).Append(aboutLease)
		must.Len(t, list.Encode(), list.Bytes())
		read, err := Decode[Events](list.Encode())
		must.NoError(t, err)
		must.Equal(t, asRead(t, events), asRead(t, *read))
	}
}
