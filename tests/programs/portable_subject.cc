/* Spends its time in main > shop::outer > shop::inner: names to demangle, and callers to unwind. */
namespace shop
{

__attribute__((noinline)) long inner(long rounds)
{
    volatile long sum = 0;
    for (long i = 0; i < rounds; i++)
        sum = sum + i;
    return sum;
}

__attribute__((noinline)) long outer(long rounds)
{
    return inner(rounds) + 1;
}

} // namespace shop

int main(int argc, char **)
{
    return shop::outer(argc * 400000000L) == 0;
}
