// Spends its time in settleAccounts > hashEntries, as code that V8 compiles while it runs.
function hashEntries(seed) {
  for (let i = 0; i < 200000; i++) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

function settleAccounts() {
  let sum = 0;
  while (process.cpuUsage().user < 700000) sum = hashEntries(sum);
  return sum;
}

console.log(settleAccounts());
