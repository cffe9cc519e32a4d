// Package storable refuses what a store of format 1 cannot hold.
//
// A replica of the first release may share such a store. It drops the fields that it does not know, and calls the
// whole config unreadable if it cannot validate one entry. So nothing that it does not know may be stored there.
//
// format1.txt is the closed list of what it knows, and is never added to. A new field of a config, a request or a
// worker is therefore refused as soon as it is set, with no change here, and so is a new value of a field that has a
// fixed set of them. Only a new way to combine old fields needs a rule of its own, as quotas have in [unknownCombination].
package storable

import (
	"fmt"
	"reflect"

	"github.com/leasehold-dev/leasehold/config"
	"github.com/leasehold-dev/leasehold/lease"
)

// CheckConfig refuses a config that a store of format 1 cannot hold.
func CheckConfig(cfg *config.Config) error {
	unknown := known.fields["config"].firstUnknown(reflect.ValueOf(cfg))
	for i := 0; unknown == "" && i < len(cfg.Quotas); i++ {
		combination := unknownCombination(&cfg.Quotas[i])
		if combination != "" {
			unknown = fmt.Sprintf(".quotas[%d], which has %s", i, combination)
		}
	}
	return refuse("config", unknown, lease.CodeConfig)
}

// CheckRequest refuses a request that a store of format 1 cannot hold.
func CheckRequest(request *lease.Request) error {
	return refuse("request", known.fields["request"].firstUnknown(reflect.ValueOf(request)), "")
}

// CheckWorker refuses a worker that a store of format 1 cannot hold.
func CheckWorker(worker *lease.Worker) error {
	return refuse("worker", known.fields["worker"].firstUnknown(reflect.ValueOf(worker)), "")
}

// RefuseUsage returns the refusal to count or to show usage, of which a store of format 1 has no totals.
func RefuseUsage() error { return CannotHold("the totals of usage") }

// CannotHold returns the refusal of something that only a later format can store, such as "a drain".
func CannotHold(what string) error { return upgradeRequired(what, "") }

// unknownCombination describes a combination of a quota's keys that the first release refuses, or returns "".
func unknownCombination(q *config.Quota) string {
	isCap := q.Provider != "" || q.Runtime != ""
	ofWholeTenant := q.Tenant != "" && q.Workspace == ""
	switch {
	case q.Workspace != "" && q.Tenant == "":
		return "a workspace and no tenant"
	case q.Provider != "" && q.Runtime != "", isCap && q.Tenant != "":
		return "more than one of a tenant, a provider and a runtime"
	case isCap && q.Queued != nil:
		return "a limit on the queue of a provider or a runtime"
	case !ofWholeTenant && (q.Weight != 0 || len(q.Residency) > 0):
		return "a weight or a residency for other than a whole tenant"
	}
	return ""
}

// refuse returns the refusal of the part of a subject that a path leads to. It returns nil if the path is empty.
func refuse(subject, path string, code lease.Code) error {
	if path == "" {
		return nil
	}
	return upgradeRequired(subject+path, code)
}

func upgradeRequired(what string, code lease.Code) error {
	return &lease.Error{
		Kind: lease.ErrWrongState, Reason: lease.ReasonUpgradeRequired, Code: code,
		Message: fmt.Sprintf("the store has format 1, which cannot hold %s; an operator has to run leasehold upgrade first", what),
	}
}
