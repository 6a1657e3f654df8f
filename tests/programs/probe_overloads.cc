// Calls one overload of shop::add twice, and the other once.
namespace shop
{
__attribute__((noipa)) int add(int number)
{
    return number + 1;
}

__attribute__((noipa)) int add(int first, int second)
{
    return first + second;
}
} // namespace shop

int main()
{
    return shop::add(shop::add(1), shop::add(2)) - 5;
}
