package limits

import "fmt"

// InventoryBytes is the most that a Plan's inventory, its approved changes and its outputs may
// take. The rest of etcd's 1.5 MiB is for its metadata and conditions.
const InventoryBytes = 1434 << 10

// ErrInventory says that a Plan exceeds InventoryBytes.
var ErrInventory = fmt.Errorf("the Plan's inventory would exceed the limit of %.1f MiB", float64(InventoryBytes)/(1<<20))
