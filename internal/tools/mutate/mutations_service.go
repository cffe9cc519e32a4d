package main

func idTokenTest(name string) []judge { return []judge{{"./internal/server/idtoken", name, ""}} }
func accessTest(name string) []judge  { return []judge{{"./internal/server/access", name, ""}} }
func apiTest(name string) []judge     { return []judge{{"./coordinator/api", name, ""}} }
func clientTest(name string) []judge  { return []judge{{"./coordinator/client", name, ""}} }
func sagaTest(name string) []judge    { return []judge{{"./internal/saga", name, ""}} }

// serviceMutations remove the checks around the ledger: of callers, secrets, launches, the store and the commands.
// No judge here builds the leasehold program, because that build would not see the removal.
var serviceMutations = []mutation{
	// Who a caller is, and what it may do.
	{"token's signature", edit{"internal/server/idtoken/verifier.go", "if c.err != nil {", "if false {"},
		idTokenTest("TestEachAlgorithmVerifiesWithItsPublishedKeyOnly")},
	{"token's audience", edit{"internal/server/idtoken/rule.go", "return r.isAudienceOf(claims)", "return true"},
		idTokenTest("TestABadTokenIsRefusedWithItsCause")},
	{"token's claims", edit{"internal/server/idtoken/rule.go", "!claims.has(name, values...)", "false && !claims.has(name, values...)"},
		idTokenTest("TestClaimsMatchAsWholeValues")},
	{"token's expiry", edit{"internal/server/idtoken/verifier.go", "SkipClientIDCheck: true,", "SkipClientIDCheck: true, SkipExpiryCheck: true,"},
		idTokenTest("TestATokenIsAcceptedUntilItsExpiryAndTheClockSkewHavePassed")},
	{"empty tenant claim", edit{"internal/server/idtoken/rule.go", "case lease.CheckName(", `case name != "" && lease.CheckName(`},
		idTokenTest("TestAScopeClaimNeverMeansAny")},
	{"token's tenant", edit{"internal/server/access/identities.go", "= caller.Tenant, caller.Workspace,", "= p.Tenant, caller.Workspace,"},
		accessTest("TestASignedTokenIsConfinedToItsTenant")},
	{"rotated-out token", edit{"internal/server/access/identities.go", "oldVerifier = old.signedTokens", "oldVerifier, t.byToken = old.signedTokens, old.byToken"},
		accessTest("TestAnIdentityHasTwoTokensWhileOneIsRotatedOut")},
	{"manage grant", edit{"internal/server/access/rules.go", `/revoke": {Grant: config.GrantManage}`, `/revoke": {Grant: config.GrantAcquire}`},
		apiTest("TestEveryRouteAgainstEveryGrant")},
	{"logs grant", edit{"internal/server/access/rules.go", "config.GrantLogs", "config.GrantRead"},
		apiTest("TestEveryRouteAgainstEveryGrant")},

	// Secrets.
	{"sealed for one lease", edit{"internal/saga/sealing/seal.go", `k.derive("seal", id)`, `k.derive("seal", "")`},
		[]judge{{"./internal/saga/sealing", "TestSecretsOpenOnlyForTheirLeaseAndUnchanged", ""}}},
	{"secrets erased at the start", edit{"internal/saga/draft.go", "d.EraseSecrets()", ""},
		sagaTest("TestMadeSecretsServeEveryRotationRetryAndResend")},
	{"secrets erased at the end", edit{"internal/ledger/state/slots.go", "r.EraseSecrets()", ""},
		sagaTest("TestEveryEndingErasesTheSealedSecrets/cancelled")},
	{"scrubbed logs", edit{"internal/saga/logs.go", "secretsToHide(id, l)", "secretsToHide(id, &record.Lease{})"},
		clientTest("TestLogsHideASecretAndAreWithheldWhenItCannotBeRead")},
	{"withheld logs", edit{"internal/saga/secrets.go", "l.Tenant, l.Secrets)\n\tif err != nil {", "l.Tenant, l.Secrets)\n\tif false {"},
		clientTest("TestLogsHideASecretAndAreWithheldWhenItCannotBeRead")},

	// Launches.
	{"launch rate", edit{"internal/ledger/state/launchrate.go", "return ErrLaunchRate", ""},
		sagaTest("TestTheRateHoldsOverReplicasWhoseClocksDisagree")},
	{"signer before a launch", edit{"internal/saga/launch.go", "s.checkSigner(call); err != nil", "s.checkSigner(call); false"},
		sagaTest("TestAReplicaWithoutTheSignersKeyLaunchesNothingAndSaysWhy")},
	// Its test needs moto_server on PATH.
	{"persistent Spot request", edit{"coordinator/provision/ec2/template.go", "checkMarket(found.LaunchTemplateData.InstanceMarketOptions)", "nil"},
		[]judge{{"./coordinator/provision/ec2", "TestAgainstMoto/persistent_Spot_request", ""}}},

	// Failures and freezes.
	{"quarantine keeps its slot", edit{"internal/ledger/state/holder.go", "c.Outcome}), nil\n\tcase found.State == lease.StateFailed:",
		"c.Outcome}), nil\n\tcase found.State == lease.StateFailed && !found.Quarantined():"},
		script("quarantine")},
	{"two workers freeze the pool", edit{"internal/saga/quarantine.go", "!errors.Is(why, errTwoWorkers)", "true"},
		sagaTest("TestDoubtAboutTheCountFreezesAPoolThatQuarantines/a_second_worker_of_a_quarantined_lease")},
	{"queue when frozen", edit{"internal/ledger/state/ask.go", "if c.waitsOutFreeze(pool) {", "if false {"},
		script("frozen_queue")},
	{"attesting a running worker", edit{"operator/reconcile_workers.go", `if remains != "" {` + "\n\t\t\treturn", "if false {\n\t\t\treturn"},
		[]judge{{"./operator", "TestNoWordOrEvidenceEndsALeaseWhoseWorkerIsSeen", ""}}},

	// The store.
	{"unfinished restore", edit{"internal/etcd/embedded/create.go", "checkNotRestoring(); err != nil", "checkNotRestoring(); false"},
		[]judge{{"./internal/etcd/embedded", "TestAnUnfinishedRestoreIsRefusedUntilItIsWithdrawn", ""}}},
	{"ended lease's hints", edit{"internal/ledger/record/truncate.go", "l.Truncate(endedHintBytes, endedListBytes)", "l.Truncate(1<<30, endedListBytes)"},
		apiTest("TestAnEndedLeaseKeepsLittleOfItsRequestAndSaysSo")},
	{"nearly full store", edit{"internal/ledger/state/ask.go", "return tx.checkSpace()", "return nil"},
		apiTest("TestNearItsQuotaAStoreRefusesOnlyWhatIsNew")},

	// The commands.
	{"text in CSV", edit{"internal/cli/render/usage.go", `"'" + Escape(name)`, "Escape(name)"},
		[]judge{{"./internal/cli/render", "TestNamesStayTextInCSV", ""}}},
	{"wait for descendants", edit{"internal/cli/child/supervise.go", "if allGone {", "if allGone || s.status != nil {"},
		[]judge{{"./internal/cli/child", "TestAStragglerGetsTheTimeThatItsCleanUpTakes", ""}}},
}
