package lease

type (
	// Provisioner is the name that one of a pool's provisioners has in the config.
	Provisioner string
	// InstanceType is a provider's name for the size of a machine.
	InstanceType string
	// Market is how a machine is paid for. A provisioner may name others than the constants.
	Market string
)

// The usual markets.
const (
	MarketOnDemand Market = "on_demand"
	MarketSpot     Market = "spot"
)
