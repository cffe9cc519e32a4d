package runners

import (
	"testing"

	"github.com/leasehold-dev/leasehold/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.RunWaitingTests(m) }
