package config

// Readiness is what the people who run an installation have put on record.
type Readiness struct {
	_ [0]func() // It may gain a list, so == must not compile.

	// Runbook and Alerts say where the runbook is and where the alert rules are loaded.
	Runbook string `json:"runbook,omitempty"`
	Alerts  string `json:"alerts,omitempty"`
	// LaunchPath says who checked that outside controllers acquire before they launch.
	LaunchPath SignOff  `json:"launch_path,omitzero"`
	SignOffs   SignOffs `json:"sign_offs,omitzero"`
}

// SignOffs are the four reviews that production needs.
type SignOffs struct {
	Security    SignOff `json:"security,omitzero"`
	Runtime     SignOff `json:"runtime,omitzero"`
	Reliability SignOff `json:"reliability,omitzero"`
	Cost        SignOff `json:"cost,omitzero"`
}

// SignOff is who agreed, and on which day (2006-01-02).
type SignOff struct {
	By   string `json:"by"`
	Date string `json:"date"`
}
