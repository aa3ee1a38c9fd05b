// Makes a compiler mangle each production of the Itanium ABI's grammar that c++filt can read.
typedef decltype(sizeof 0) size_t;

struct Base {
    virtual ~Base();
    virtual Base *self();
    int field;
};
struct Other {
    virtual void other();
    long padding;
};
struct Derived : Other, virtual Base {
    ~Derived() override;
    Derived *self() override;
    int method(int) const volatile &&;
    int plain(int);
    template <class T> operator T *() const;
    int operator<=>(const Derived &) const;
    template <class T> bool operator<(T) const;
    void *operator new[](size_t);
};
struct Leaf : Derived {
    ~Leaf() override;
};
Leaf::~Leaf() = default;
Derived::~Derived() = default;
Derived *Derived::self()
{
    return this;
}

struct [[gnu::abi_tag("tag")]] Tagged{};
struct Point {
    int x, y;
};
enum class Color {
    red
};
typedef float Vector __attribute__((vector_size(16)));
template <class...> struct List {
    typedef int type;
    static const int value = 1;
};

Tagged tagged();
int operator""_px(unsigned long long);
void builtins(wchar_t, char8_t, char16_t, char32_t, signed char, unsigned short, long double,
              unsigned long long, decltype(nullptr), _Complex double, Vector, ...);
void declarators(int (*)[3], const char (&)[2][4], void (*(*)(int))(char), int Base::*,
                 int (Derived::*)(int) const volatile &&, void (*const *)() noexcept,
                 int *__restrict *, void (*(&)[2])(int));

template <class T> void type();
template <auto V> void value();
template <template <class...> class C, class T> void higher(C<T>);
template <class... T> void pack(T &&...);
template <class T> void collapse(T &, T &&, const T &);
template <class T, size_t N> T (&array(T (&)[N], List<char[N + 1]>))[N];
template <class T> void (*returns_pointer(T))(T);
template <class T> typename List<T>::type dependent(List<char[List<T>::value]>);
template <class... T> auto folds(T... t) -> decltype((t + ...) + (... * t) + (1 - ... - t));
template <class T> auto unary(T t) -> decltype(-t, !t, ~t, *&t, ++t, t--, sizeof t, sizeof(T));
template <class T> auto binary(T t) -> decltype((t > t) ? t << 1 : t % 2 == 0u);
template <class T> auto casts(T t) -> decltype(static_cast<long>(t), (char)t, T(), T{1});
template <class T> auto members(T t) -> decltype(t->field, (*t).plain(1), t[0].field);
template <class T> auto allocates(T t) -> decltype(new T(t), delete &t, throw t);

int start();
extern thread_local int per_thread;
auto [first, second] = Point{1, 2};

namespace
{
void hidden(int = 0)
{
    static int guarded = start();
    struct Local {
        static void inside()
        {
        }
    };
    Local::inside();
    [](auto, const auto &) {}(1, 'c');
    [](int) mutable {}(guarded);
}
} // namespace

void tour(Derived &derived, int (&three)[3])
{
    hidden();
    tagged();
    1_px + per_thread;
    builtins(0, 0, 0, 0, 0, 0, 0, 0, nullptr, 0, Vector{});
    void (*pointers[2])(int);
    declarators(0, {}, 0, 0, 0, 0, 0, pointers);
    static_cast<Derived &&>(derived).method(1);
    static_cast<char *>(derived);
    derived <=> derived;
    derived.operator< <int>(1);
    Derived::operator new[](1);
    type<List<List<>, List<int>>>();
    type<void(int) const>();
    type<int[]>();
    value<-1>();
    value<2ul>();
    value<true>();
    value<'a'>();
    value<Color::red>();
    value<&Base::field>();
    value<&Derived::plain>();
    value<&start>();
    value<Point{1, 2}>();
    higher(List<int>());
    pack();
    pack(1, three, "text", start);
    collapse<int &>(*three, *three, *three);
    array(three, {});
    returns_pointer(1);
    dependent<int>({});
    folds(1, 2L);
    unary(1);
    binary(1);
    casts(1);
    members(&derived);
    allocates(1);
}
