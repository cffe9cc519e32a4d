package api_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/api"
	"github.com/leasehold-dev/leasehold/lease"
)

// This file generates descriptions.json from the Go comments of the API's types.

const modulePath = "github.com/leasehold-dev/leasehold/"

// numbers has the text of the constants that comments link to and that are not strings. The source has only their expressions.
var numbers = map[string]string{
	"MaxNoteBytes": strconv.Itoa(lease.MaxNoteBytes), "MaxTextBytes": strconv.Itoa(lease.MaxTextBytes),
	"MaxPageBytes": fmt.Sprint(lease.MaxPageBytes>>20, " MiB"), "MaxUnits": strconv.Itoa(lease.MaxUnits),
	"MinTTL": lease.MinTTL.String(), "MaxTTL": fmt.Sprint(lease.MaxTTL.Hours(), "h"),
	"MaxGrace": fmt.Sprint(lease.MaxGrace.Hours(), "h"), "DefaultGrace": lease.DefaultGrace.String(),
}

// packageSource is the comments and the string constants of one package.
type packageSource struct {
	// comments has those of types and of fields, as "Info" and "Info.Job".
	comments map[string]string
	// jsonNames has those of fields, by the same keys.
	jsonNames map[string]string
	values    map[string]string
	// groups has each const declaration, by the type of its constants.
	groups map[string][]constantGroup
}

type constantGroup struct {
	comment   string
	constants []constant
}

type constant struct{ name, value, comment string }

// sources reads each package of the module when it is first needed.
type sources struct {
	t    *testing.T
	read map[string]*packageSource
}

func (s sources) of(importPath string) *packageSource {
	if s.read[importPath] != nil {
		return s.read[importPath]
	}
	source := &packageSource{comments: map[string]string{}, jsonNames: map[string]string{}, values: map[string]string{}, groups: map[string][]constantGroup{}}
	s.read[importPath] = source
	dir, ours := strings.CutPrefix(importPath, modulePath)
	if !ours {
		return source
	}
	paths, err := filepath.Glob(filepath.Join("../..", dir, "*.go"))
	require.NoError(s.t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		require.NoError(s.t, err)
		for _, declaration := range file.Decls {
			general, ok := declaration.(*ast.GenDecl)
			if ok {
				source.addTypes(general)
				source.addConstants(general)
			}
		}
	}
	return source
}

func textOf(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

func (p *packageSource) addTypes(declaration *ast.GenDecl) {
	for _, spec := range declaration.Specs {
		named, ok := spec.(*ast.TypeSpec)
		if !ok {
			continue
		}
		p.comments[named.Name.Name] = textOf(declaration.Doc)
		if named.Doc != nil {
			p.comments[named.Name.Name] = textOf(named.Doc)
		}
		structure, ok := named.Type.(*ast.StructType)
		if !ok {
			continue
		}
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				key := named.Name.Name + "." + name.Name
				p.comments[key] = textOf(field.Doc)
				if field.Tag != nil {
					p.jsonNames[key] = jsonName(reflect.StructField{Tag: reflect.StructTag(strings.Trim(field.Tag.Value, "`"))})
				}
			}
		}
	}
}

func (p *packageSource) addConstants(declaration *ast.GenDecl) {
	byType := map[string][]constant{}
	for _, spec := range declaration.Specs {
		value, ok := spec.(*ast.ValueSpec)
		if !ok || declaration.Tok != token.CONST || len(value.Values) != 1 || !value.Names[0].IsExported() {
			continue
		}
		typeName, typed := value.Type.(*ast.Ident)
		literal, plain := value.Values[0].(*ast.BasicLit)
		if typed && plain && literal.Kind == token.STRING {
			c := constant{name: value.Names[0].Name, value: strings.Trim(literal.Value, `"`), comment: textOf(value.Doc)}
			p.values[c.name], byType[typeName.Name] = c.value, append(byType[typeName.Name], c)
		}
	}
	for typeName, constants := range byType {
		p.groups[typeName] = append(p.groups[typeName], constantGroup{comment: textOf(declaration.Doc), constants: constants})
	}
}

// describeSchemas returns what the comments say of each schema and field.
func describeSchemas(t *testing.T, types map[string]reflect.Type) map[string]api.SchemaDescription {
	s := sources{t: t, read: map[string]*packageSource{}}
	descriptions := map[string]api.SchemaDescription{}
	for name, goType := range types {
		comment := s.of(goType.PkgPath()).comments[goType.Name()]
		described := api.SchemaDescription{Description: s.translate(comment, goType.Name(), name, goType), Fields: map[string]string{}}
		for _, field := range reflect.VisibleFields(goType) {
			if jsonName(field) != "" {
				described.Fields[jsonName(field)] = s.describeField(goType, field)
			}
		}
		descriptions[name] = described
	}
	return descriptions
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if name == "-" {
		return ""
	}
	return name
}

// describeField returns "" unless the field has a comment that begins with its name.
func (s sources) describeField(schema reflect.Type, field reflect.StructField) string {
	owner := schema
	if len(field.Index) > 1 {
		owner = schema.FieldByIndex(field.Index[:len(field.Index)-1]).Type
	}
	comment := s.of(owner.PkgPath()).comments[owner.Name()+"."+field.Name]
	text := s.translate(comment, field.Name, "`"+jsonName(field)+"`", schema)
	namesItsValues := strings.Contains(comment, "one of [")
	if text == "" || namesItsValues {
		return text
	}
	return text + s.knownValues(field.Type)
}

var (
	docLink = regexp.MustCompile(`\[(?:([a-z]+)\.)?([A-Z][\w.]*)\]`)
	// goName is a capitalised word that does not begin a sentence, with the space before it.
	goName = regexp.MustCompile(`[^.] [A-Z]\w*`)
	// joinsAnother matches the start of a comment that is about several fields, after its first word.
	joinsAnother = regexp.MustCompile(`^and [A-Z]`)
)

// translate rewrites the comment on goSubject for readers of JSON, who know it as subject and know its schema's fields by their JSON names.
func (s sources) translate(comment, goSubject, subject string, schema reflect.Type) string {
	rest, ok := strings.CutPrefix(comment, goSubject+" ")
	if !ok || joinsAnother.MatchString(rest) {
		return ""
	}
	rest = goName.ReplaceAllStringFunc(rest, func(match string) string {
		before, word, _ := strings.Cut(match, " ")
		field, _ := schema.FieldByName(word)
		if jsonName(field) == "" {
			return match
		}
		return before + " `" + jsonName(field) + "`"
	})
	rest = s.resolveLinks(strings.ReplaceAll(rest, " nil", " left out"), schema.PkgPath())
	// "Job is the caller's name" reads better without its subject.
	verb, predicate, _ := strings.Cut(rest, " ")
	if (verb == "is" || verb == "are") && predicate != "" {
		return strings.ToUpper(predicate[:1]) + predicate[1:]
	}
	return subject + " " + rest
}

// resolveLinks replaces a link to a constant by its value, and one to a type or a field by its name. Any other link stays, for a test to find.
func (s sources) resolveLinks(text, importPath string) string {
	return docLink.ReplaceAllStringFunc(text, func(link string) string {
		parts := docLink.FindStringSubmatch(link)
		source, name := s.of(importPath), parts[2]
		if parts[1] != "" {
			source = s.of(modulePath + parts[1])
		}
		switch {
		case source.values[name] != "":
			return "`" + source.values[name] + "`"
		case numbers[name] != "":
			return numbers[name]
		case source.jsonNames[name] != "":
			return "`" + source.jsonNames[name] + "`"
		case source.comments[name] != "":
			return name
		}
		return link
	})
}

// knownValues lists the constants of a field's type, as Markdown. A type with an example is a name, such as a tenant's, and has no list.
func (s sources) knownValues(fieldType reflect.Type) string {
	for fieldType.Kind() == reflect.Pointer || fieldType.Kind() == reflect.Slice {
		fieldType = fieldType.Elem()
	}
	groups := s.of(fieldType.PkgPath()).groups[fieldType.Name()]
	var list strings.Builder
	switch {
	case len(groups) == 0 || api.HasExample(fieldType):
		return ""
	case len(groups) == 1 && groups[0].explainsEach():
		for _, c := range groups[0].constants {
			fmt.Fprintf(&list, "\n- `%s`%s", c.value, s.resolveLinks(strings.TrimPrefix(c.comment, c.name), fieldType.PkgPath()))
		}
		return "\n" + list.String()
	case len(groups) == 1:
		return " Known values: " + groups[0].values() + "."
	}
	for _, group := range groups {
		heading, _, _ := strings.Cut(group.comment, ".")
		fmt.Fprintf(&list, "\n- %s: %s.", heading, group.values())
	}
	return " Known values:\n" + list.String()
}

func (g constantGroup) explainsEach() bool {
	for _, c := range g.constants {
		if !strings.HasPrefix(c.comment, c.name+" ") {
			return false
		}
	}
	return true
}

func (g constantGroup) values() string {
	quoted := make([]string, len(g.constants))
	for i, c := range g.constants {
		quoted[i] = "`" + c.value + "`"
	}
	return strings.Join(quoted, ", ")
}
