package judge

import "slices"

// checkFormats checks that leases were granted in each of the run's formats and in no other, and that an upgrade
// had leases living through it.
func (t *trial) checkFormats() {
	t.Summary.GrantsByFormat = map[int]int{}
	upgradedAt := t.ledger.UpgradedAt()
	for id, facts := range t.ledger.AllLeaseFacts() {
		if facts.HeldAt != 0 {
			t.Summary.GrantsByFormat[facts.Format]++
		}
		if upgradedAt != 0 && facts.Format == 1 && facts.EndedAt > upgradedAt {
			t.Summary.AcrossUpgrade++
		}
		expected := len(t.Setup.Formats) == 0 || slices.Contains(t.Setup.Formats, facts.Format)
		t.check(expected, Formats, "lease %s has format %d", id, facts.Format)
	}
	for _, format := range t.Setup.Formats {
		t.check(t.Summary.GrantsByFormat[format] > 0, Formats, "no lease of format %d was granted", format)
	}
	t.check(len(t.Setup.Formats) < 2 || t.Summary.AcrossUpgrade > 0, Formats, "no lease lived through an upgrade")
}

// checkReleased checks that each replica of the first release took part.
func (t *trial) checkReleased() {
	t.Summary.GrantsByReplica = t.ledger.GrantsByReplica()
	for _, name := range t.Setup.Released {
		t.check(t.Summary.GrantsByReplica[name] > 0, Replaced, "%s granted nothing", name)
	}
}
