// Spends its time in bank::settle_accounts > bank::Ledger<long>::hash_entries.
#include "burn.h"

namespace bank
{

template <typename Amount> struct Ledger {
    Amount entries = 0;

    KEEP_APART void hash_entries()
    {
        BURN(100);
        entries++;
    }
};

KEEP_APART long settle_accounts()
{
    Ledger<long> ledger;
    ledger.hash_entries();
    ledger.hash_entries();
    return ledger.entries;
}

} // namespace bank

int main()
{
    return bank::settle_accounts() != 2;
}
