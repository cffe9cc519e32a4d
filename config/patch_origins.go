package config

import (
	"regexp"
	"slices"
	"strconv"
)

// origin says where an entry of a patched config came from: the stored entry with a key, or an index in the patch's list.
type origin struct {
	stored bool
	key    string
	index  int
}

// origins has the origin of each entry, by list.
type origins map[path][]origin

// entryPath matches the start of a path such as pools[3].ttl, at the start of a word.
var entryPath = regexp.MustCompile(`(^| )(\w+)\[(\d+)\]`)

// rewrite makes the problems of a patched config point at what the user can see, because nobody has seen its lists:
// at the patch's own entries, and at stored entries by name.
func (o origins) rewrite(found problems) problems {
	found = slices.Clone(found)
	for i, problem := range found {
		found[i].Field = entryPath.ReplaceAllStringFunc(problem.Field, o.rewriteMatch)
		found[i].Message = entryPath.ReplaceAllStringFunc(problem.Message, o.rewriteMatch)
	}
	return found
}

func (o origins) rewriteMatch(match string) string {
	parts := entryPath.FindStringSubmatch(match)
	space, list := parts[1], path(parts[2])
	place, err := strconv.Atoi(parts[3])
	if err != nil || place >= len(o[list]) {
		return match
	}
	source := o[list][place]
	if source.stored {
		return space + "the stored " + entryLabel(list, source.key)
	}
	return space + string(list.index(source.index))
}
