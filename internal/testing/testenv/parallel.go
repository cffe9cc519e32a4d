package testenv

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// RunWaitingTests is m.Run for a package whose tests spend more time waiting for timeouts than computing.
// It runs two of them for each core, where go test would run one. The flag -parallel still overrides that.
func RunWaitingTests(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	m.Run()
}
