package document

import (
	"regexp"
	"strings"
)

const noBreakSpace = "\u00a0"

var (
	looksLikeJSON   = regexp.MustCompile(`^\s*(\{|//|/\*)`)
	stringOrComment = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?:^|[\s{\[,])(?://[^\n]*|/\*(?s:.*?)\*/)`)

	lineStart   = regexp.MustCompile(`(?m)^[ \x{a0}-]*("?\w+"?:[ \x{a0}]+)?`)
	blockScalar = regexp.MustCompile(`(?m)[ \x{a0}][|>][-+0-9]*\s*(#.*)?$`)
)

// tidy undoes what editors and web pages do to a file, where that has one meaning. No line moves.
func tidy(text string) string {
	if looksLikeJSON.MatchString(text) {
		text = stringOrComment.ReplaceAllStringFunc(text, dropComment)
	}
	// In a block scalar, the start of a line is part of a value.
	if strings.Contains(text, noBreakSpace) && !blockScalar.MatchString(text) {
		text = lineStart.ReplaceAllStringFunc(text, func(start string) string { return strings.ReplaceAll(start, noBreakSpace, " ") })
	}
	return text
}

func dropComment(match string) string {
	if match[0] == '"' || match[0] == '\'' {
		return match
	}
	before, comment, _ := strings.Cut(match, "/")
	return before + strings.Repeat("\n", strings.Count(comment, "\n"))
}
