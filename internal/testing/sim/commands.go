package sim

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/ledger/commit"
)

// CommandName names an implementation of state.Command by its package and its type, such as state.Ask.
type CommandName string

// noteAnswer counts a command that has succeeded.
func (s *Stats) noteAnswer(call *commit.Call) {
	command := call.Command
	step, wrapped := command.(sagaStep)
	if wrapped {
		command = step.Command
	}
	if call.Err == nil {
		s.Commands[CommandName(strings.TrimPrefix(reflect.TypeOf(command).String(), "*"))]++
	}
}

// Commands finds the implementations of state.Command in the source under a directory, without those of tests and their support.
func Commands(dir string) (names []CommandName, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != dir && (entry.Name() == "testing" || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		found, err := commandsIn(path)
		names = append(names, found...)
		return err
	})
	return names, err
}

func commandsIn(path string) (names []CommandName, err error) {
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), ") Apply(") {
		return nil, err
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, declared := range file.Decls {
		method, ok := declared.(*ast.FuncDecl)
		if ok && method.Recv != nil && method.Name.Name == "Apply" && takesTx(method.Type.Params) {
			receiver := strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*")
			names = append(names, CommandName(file.Name.Name+"."+receiver))
		}
	}
	return names, nil
}

func takesTx(params *ast.FieldList) bool {
	if params.NumFields() != 1 {
		return false
	}
	taken := types.ExprString(params.List[0].Type)
	return taken == "*Tx" || strings.HasSuffix(taken, ".Tx")
}

// SendAll plays schedules until each of some commands has succeeded once. It fails if a thousand are not enough.
func SendAll(commands []CommandName, options Options) error {
	const maxSchedules = 1000
	options.Stats, commands = NewStats(), slices.Clone(commands)
	for seed := uint64(1); seed <= maxSchedules; seed++ {
		if err := Run(seed, options); err != nil {
			return err
		}
		commands = slices.DeleteFunc(commands, func(name CommandName) bool { return options.Stats.Commands[name] > 0 })
		if len(commands) == 0 {
			return nil
		}
	}
	return fmt.Errorf("in %d schedules, the simulation never sent these commands, or they never succeeded: %v", maxSchedules, commands)
}
