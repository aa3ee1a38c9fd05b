// A C++ exception that remembers where it was made. Taking the stack is cheap, and the frames are
// named only if someone prints them.
//
//     c++ -g traced_error.cc $(pkg-config --cflags --libs unspool)
#include <unspool.h>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

class traced_error : public std::runtime_error
{
  public:
    explicit traced_error(const std::string &message) : std::runtime_error(message), frames(64)
    {
        unspool_cursor cursor;
        unspool_cursor_init(&cursor);
        frames.resize(unspool_cursor_backtrace(&cursor, frames.data(), frames.size(), nullptr));
    }

    friend std::ostream &operator<<(std::ostream &out, const traced_error &error)
    {
        auto add_line = [](void *stream, const char *line) {
            *static_cast<std::ostream *>(stream) << line << '\n';
            return 0;
        };
        out << error.what() << '\n';
        unspool_format_frames(unspool_space_local(), nullptr, error.frames.data(),
                              error.frames.size(), 0, add_line, &out);
        return out;
    }

  private:
    std::vector<unspool_frame> frames;
};

namespace config
{
int parse_port(const std::string &text)
{
    if (text.find_first_not_of("0123456789") != std::string::npos)
        throw traced_error("not a port: " + text);
    return std::stoi(text);
}
} // namespace config

int main()
{
    try {
        return config::parse_port("http");
    } catch (const traced_error &error) {
        std::cout << error;
    }
}
