// Package contract states what Leasehold promises about a slot, as data that /v1/contract serves.
//
// The promises are worded for [lease.Controller], and hold too for a coordinator and over HTTP. The
// failure classes come from package lease. The cases are those that the conformance tests run on all
// three paths, so neither list can differ from the code.
package contract

import (
	"encoding/json"
	"fmt"

	"github.com/leasehold-dev/leasehold/fixtures"
	"github.com/leasehold-dev/leasehold/freeze"
	"github.com/leasehold-dev/leasehold/lease"
)

// Version goes up when a promise is changed or withdrawn. Additions leave it as it is.
const Version = 1

// Contract is what Leasehold promises about a slot. The parts about evidence apply to proof pools only.
type Contract struct {
	// Schema is the path of this document's JSON schema.
	Schema string `json:"$schema"`
	// Version is that of this document's layout.
	Version int `json:"version"`
	// Release is the version of the program that serves it.
	Release string `json:"release"`
	// Operations are the steps that can be taken on a slot.
	Operations []Operation `json:"operations"`
	// DriverCalls are what those steps ask of the store.
	DriverCalls []DriverCall `json:"driver_calls"`
	// Transitions are the ways in which a handle's state can change.
	Transitions []Transition `json:"transitions"`
	// Invariants are the statements that always hold.
	Invariants []Invariant `json:"invariants"`
	// FailureClasses are the error codes.
	FailureClasses []FailureClass `json:"failure_classes"`
	// FreezeReasons are all the reasons for which a pool can be frozen.
	FreezeReasons []freeze.Reason `json:"freeze_reasons"`
	// Cases are the conformance cases, which test all of the above.
	Cases []Case `json:"cases"`
	// Readiness is the serving replica's report, which is at most 5s old.
	Readiness Readiness `json:"readiness"`
}

// Operation is a method of [lease.Controller], with the calls that do the same on a replica.
type Operation struct {
	// Name is that of the controller's method.
	Name string `json:"name"`
	// Method is that of a coordinator, and of a client, that does the same.
	Method string `json:"method"`
	// Route is the one that does the same over HTTP.
	Route string `json:"route"`
	// Needs says what has to be true before the call.
	Needs string `json:"needs"`
	// Gives says what is true after it.
	Gives string `json:"gives"`
}

// DriverCall is a method of [lease.Driver]. One that does not write is a consistent read.
type DriverCall struct {
	// Name is that of the driver's method.
	Name string `json:"name"`
	// Writes is set if the call changes the store.
	Writes bool `json:"writes"`
	// Does says what the call is for.
	Does string `json:"does"`
}

// Transition is one change of a handle's state. A call that is denied leaves the state as it was.
type Transition struct {
	// From is the handle's state before the call.
	From lease.HandleState `json:"from"`
	// On is the call, and how it went.
	On string `json:"on"`
	// To is the handle's state afterwards.
	To lease.HandleState `json:"to"`
	// Denied is set if the call is refused.
	Denied bool `json:"denied,omitempty"`
}

// Invariant is a statement that is always true.
type Invariant struct {
	// ID is the invariant's number.
	ID int `json:"id"`
	// Statement is the invariant in words.
	Statement string `json:"statement"`
}

// FailureClass is an error code, with where it arises and what it calls for.
type FailureClass struct {
	// Code names the class.
	Code lease.Code `json:"code"`
	// Phase is the part of a slot's life in which it arises.
	Phase lease.Phase `json:"phase"`
	// Action is what it calls for.
	Action lease.Action `json:"action"`
}

// Case is one conformance case. Its result is the name of an outcome, or an error code.
type Case struct {
	// ID names the case.
	ID string `json:"id"`
	// Given is the situation that the case sets up.
	Given string `json:"given"`
	// Result is the name of an outcome, or an error code.
	Result string `json:"result"`
	// Reason is that of the refusal, if the case expects a certain one.
	Reason lease.Reason `json:"reason,omitempty"`
	// Note says what differs when the case is run through a coordinator or over HTTP.
	Note string `json:"note,omitempty"`
	// Excused says why the case cannot apply, under coordinator or http. It is tested on every other path.
	Excused map[Path]string `json:"excused,omitempty"`
}

// Path is a way to call a replica. Every case applies to [lease.Controller], which therefore has no Path.
type Path string

// The paths from which a case can be excused.
const (
	PathCoordinator Path = "coordinator"
	PathHTTP        Path = "http"
)

// Cases returns the conformance cases, in the order of their ids.
func Cases() ([]Case, error) {
	var cases []Case
	if err := json.Unmarshal(fixtures.Conformance(), &cases); err != nil {
		return nil, fmt.Errorf("read the conformance cases: %w", err)
	}
	return cases, nil
}

// New returns the contract of a release, with an empty readiness report.
func New(release string) (Contract, error) {
	cases, err := Cases()
	if err != nil {
		return Contract{}, err
	}
	c := Contract{
		Schema: "/schemas/Contract.json", Version: Version, Release: release,
		Operations: operations(), DriverCalls: driverCalls(), Transitions: transitions(), FreezeReasons: freeze.Reasons(), Cases: cases,
	}
	for i, statement := range invariants() {
		c.Invariants = append(c.Invariants, Invariant{ID: i + 1, Statement: statement})
	}
	for _, code := range lease.Codes() {
		c.FailureClasses = append(c.FailureClasses, FailureClass{Code: code, Phase: code.Phase(), Action: code.Action()})
	}
	return c, nil
}
