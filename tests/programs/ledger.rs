// Spends its time in bank::settle_accounts > bank::Ledger::hash_entries.
mod bank {
    pub struct Ledger(u64);

    impl Ledger {
        #[inline(never)]
        fn hash_entries(&mut self) {
            for i in 0..1_000_000 {
                self.0 = (self.0 ^ (self.0 >> 7)).wrapping_mul(31).wrapping_add(i);
            }
        }
    }

    #[inline(never)]
    pub fn settle_accounts(seed: u64) -> u64 {
        let mut ledger = Ledger(seed);
        for _ in 0..150 {
            ledger.hash_entries();
        }
        ledger.0
    }
}

fn main() {
    println!("{}", bank::settle_accounts(std::process::id().into()));
}
