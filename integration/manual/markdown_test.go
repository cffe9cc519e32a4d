package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*\S)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	t.Parallel()
	pages := filesEndingIn(t, ".md")
	for page, text := range pages {
		for _, target := range linksOf(page, text) {
			file, anchor, _ := strings.Cut(target, "#")
			if _, err := fs.Stat(os.DirFS(root), file); assert.NoError(t, err, "%s links to %s", page, target) && anchor != "" {
				assert.Contains(t, anchorsOf(pages[file]), anchor, "%s links to %s", page, target)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	t.Parallel()
	const index = "docs/README.md"
	pages := filesEndingIn(t, ".md")
	listed := append(linksOf(index, pages[index]), index)
	for page := range pages {
		if strings.HasPrefix(page, "docs/") {
			assert.True(t, slices.Contains(listed, page), "%s does not list %s", index, page)
		}
	}
}

func TestEveryGoSnippetIsPartOfAnExample(t *testing.T) {
	t.Parallel()
	var examples strings.Builder
	for _, source := range filesEndingIn(t, "/example_test.go") {
		examples.WriteString(unindent(source))
	}
	snippets := 0
	for page, text := range filesEndingIn(t, ".md") {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] == "go" {
				snippets++
				assert.True(t, strings.Contains(examples.String(), "\n"+unindent(block[2])), "no example_test.go has this block of %s:\n%s", page, block[2])
			}
		}
	}
	assert.NotZero(t, snippets)
}

// filesEndingIn returns the checkout's files by their paths from its root.
func filesEndingIn(t *testing.T, suffix string) map[string]string {
	t.Helper()
	checkout, files := os.DirFS(root), map[string]string{}
	require.NoError(t, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		if name != "." && strings.HasPrefix(name, ".") && entry.IsDir() || name == "dist" || path.Base(name) == "node_modules" {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(name, suffix) {
			var text []byte
			text, err = fs.ReadFile(checkout, name)
			files[name] = string(text)
		}
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

// linksOf returns a page's relative links as paths from the root, each with its anchor.
func linksOf(page, text string) (targets []string) {
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, page+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(text string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func unindent(code string) string {
	var out strings.Builder
	for line := range strings.Lines(code) {
		out.WriteString(strings.TrimLeft(line, " \t"))
	}
	return out.String()
}
