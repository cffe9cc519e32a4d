package config_test

import (
	"fmt"

	"github.com/leasehold-dev/leasehold/config"
)

func ExampleRead() {
	cfg, err := config.Read("../fixtures/configs/release.yaml")
	if err != nil {
		fmt.Println(err)
		return
	}
	pool, _ := cfg.WithDefaults().Pool("builds")
	fmt.Println(pool.Slots, pool.Reopen, pool.WhenFull)
	// Output: 4 release queue
}

// An error names the file, the line and the cause.
func ExampleParse() {
	_, err := config.Parse([]byte(`pools:
  - name: builds
    slots: 4
    reopen: release
    tll: 1m
`), "leasehold.yaml", ".")
	fmt.Println(err)
	// Output: leasehold.yaml:5: pools[0].tll is an unknown key: the nearest known one is "ttl"
}
