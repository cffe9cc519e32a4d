package config

import (
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/leasehold-dev/leasehold/lease"
	"github.com/leasehold-dev/leasehold/verify"
)

var (
	// These are read differently by different programs, or in different countries.
	maybeOctal     = regexp.MustCompile(`^[+-]?0+([1-9][0-9]+)$`)
	maybeThousands = regexp.MustCompile(`^[+-]?[0-9]{1,3}([.,][0-9]{3})+$`)

	// inlineKey tells a key, which must never be quoted in case it is private, from a path.
	inlineKey = regexp.MustCompile(`-----|\n|^ssh-|^ecdsa-sha2-|^M[A-Za-z0-9+/= ]{40,}$`)
)

func (d *decoder) scalar(at path, text string, into reflect.Value) {
	trimmed := strings.TrimSpace(text)
	// A template whose variable was not set must not quietly widen a quota, an identity or the mode.
	if trimmed == "" && into.Type() != reflect.TypeFor[string]() {
		d.add(at, "has no value")
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *bool:
		*target = d.boolean(at, trimmed)
	case **int:
		*target = new(d.integer(at, trimmed))
	case *int:
		before := len(d.problems)
		*target = d.integer(at, trimmed)
		d.refuseZero(at, *target == 0 && len(d.problems) == before)
	case *float64:
		before := len(d.problems)
		*target = d.fraction(at, trimmed)
		d.refuseZero(at, *target == 0 && len(d.problems) == before)
	case *lease.Duration:
		*target = d.parseDuration(at, trimmed)
	case **lease.Duration:
		*target = new(d.parseDuration(at, trimmed))
	case *verify.PublicKey:
		*target = d.publicKey(at, trimmed)
	case *Mode, *WhenFull, *OnFailure, *WhenFrozen, *Placement, *Victims, *ProvisionerType, *Grant, *lease.Class, *lease.Reopen, *lease.Digest,
		*lease.BudgetPeriod:
		into.SetString(strings.ToLower(trimmed))
	default:
		into.SetString(trimmed)
	}
}

// mayBeZero has the keys for which 0 means 0.
var mayBeZero = []string{".slots", ".job_timeout", ".guaranteed", ".preemption.grace", ".preemption.min_run", ".idle", ".app.installation"}

// refuseZero keeps a 0 that someone wrote from silently becoming the default.
func (d *decoder) refuseZero(at path, zero bool) {
	isKey := func(key string) bool { return strings.HasSuffix(string(at), key) }
	switch {
	case !zero || slices.ContainsFunc(mayBeZero, isKey):
	case isKey(".rate.units"), isKey(".budget.unit_hours"):
		d.add(at, "cannot be 0: to let nothing start, set active to 0")
	default:
		d.add(at, "cannot be 0: leave the key out to get the default")
	}
}

func (d *decoder) boolean(at path, text string) bool {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		d.add(at, "%.64q is neither true nor false", text)
	}
	return false
}

func (d *decoder) integer(at path, text string) int {
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch {
	case maybeOctal.MatchString(text):
		d.add(at, "%.64q could be octal or decimal: write it without the leading 0", text)
	case maybeThousands.MatchString(text):
		d.add(at, "%.64q could be a fraction or thousands: write only digits", text)
	case math.Abs(number) > maxCount:
		d.add(at, "%.64q is out of range", text)
	case err != nil || number != math.Trunc(number):
		d.add(at, "%.64q is not a whole number", text)
	default:
		return int(number)
	}
	return 0
}

// fraction reads a number that need not be whole.
func (d *decoder) fraction(at path, text string) float64 {
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch {
	case maybeOctal.MatchString(text):
		d.add(at, "%.64q could be octal or decimal: write it without the leading 0", text)
	// A config that is printed never has a fraction that ends in 0, so it can be read back.
	case maybeThousands.MatchString(text) && (err != nil || strings.HasSuffix(text, "0")):
		d.add(at, "%.64q could be a fraction or thousands: write only digits, or leave out the last 0", text)
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		d.add(at, "%.64q is not a number", text)
	default:
		return number
	}
	return 0
}

// decimal writes a number without an exponent.
func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func (d *decoder) parseDuration(at path, text string) (parsed lease.Duration) {
	if err := parsed.UnmarshalText([]byte(text)); err != nil {
		d.add(at, "%v", err)
		return 0
	}
	d.refuseZero(at, parsed == 0)
	return parsed
}

func (d *decoder) publicKey(at path, text string) verify.PublicKey {
	key, known := d.keys[text]
	if known {
		return key
	}
	var err error
	if inlineKey.MatchString(text) {
		key, err = verify.ParsePublicKey([]byte(text))
	} else {
		file := d.resolve(at, text)
		if file != "" {
			key, err = verify.ReadPublicKey(file)
		}
	}
	if err != nil {
		d.add(at, "cannot be used: %s", oneLine(err.Error()))
		return key
	}
	d.keys[text] = key
	return key
}

// printable returns a key as it is if that is safe on a terminal and short, and quoted otherwise.
func printable(key string) string {
	const longest = 40
	if len(key) <= longest && lease.CheckName("", key) == nil {
		return key
	}
	key, _, _ = strings.Cut(key, "=") // What follows may be a secret.
	return strconv.Quote(key[:min(len(key), longest)])
}

// oneLine bounds a text, and replaces what would break a line or steer a terminal.
func oneLine(text string) string {
	const longest = 1000
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text[:min(len(text), longest)])
}
