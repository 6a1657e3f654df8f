// Spends its time in settleAccounts > (*Ledger).hashEntries, on a goroutine.
package main

type Ledger struct{ sum uint64 }

//go:noinline
func (ledger *Ledger) hashEntries() {
	for i := uint64(0); i < 1000000; i++ {
		ledger.sum = ledger.sum*31 + i
	}
}

//go:noinline
func settleAccounts(done chan uint64) {
	var ledger Ledger
	for i := 0; i < 300; i++ {
		ledger.hashEntries()
	}
	done <- ledger.sum
}

func main() {
	done := make(chan uint64)
	go settleAccounts(done)
	println(<-done)
}
