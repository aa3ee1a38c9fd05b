# Holds the drop-in's constants, layouts, register names and exports to Debian's libunwind.
#
# For another architecture, set CC, EMULATOR and BUILDDIR for it, and REFERENCE to a folder where
# its libunwind-dev, libunwind8 and liblzma5 packages are unpacked.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

multiarch=$($CC -print-multiarch)
their_headers=${REFERENCE:-}/usr/include/$multiarch
their_libraries=${REFERENCE:-}/usr/lib/$multiarch
our_libraries=$BUILDDIR/lib/unspool/compat

# The constants to compare are all that their headers define.
their_header() {
    $CC -I"$their_headers" -E -P "$@" -include libunwind.h -x c /dev/null
}
constants=$({
    their_header | grep -oE '\bUNW_\w+'
    their_header -dM | awk '$2 ~ /^(UNW|_U)_[A-Z0-9_]+$/ && $3 ~ /^([0-9]|UNW_TDEP|UNW_VERSION)/ {print $2}'
} | grep -vE '^UNW_VERSION(_MINOR|_EXTRA)?$' | sort -u)
(($(wc -l <<<"$constants") > 60)) || fail "too few constants: $constants"

{
    cat <<'END'
#include <sys/types.h> /* On ARM, their headers need it first. */
#if __has_include(<libunwind-coredump.h>) /* Debian builds none for ppc64le and s390x. */
#include <libunwind-coredump.h>
#endif
#include <libunwind-ptrace.h>
#include <stddef.h>
#include <stdio.h>
#define VALUE(name) printf(#name " %ld\n", (long)(name));
#define TYPE(type) VALUE(sizeof(type)) VALUE(_Alignof(type))
#define MEMBER(type, name) VALUE(offsetof(type, name)) VALUE(sizeof(((type *)0)->name))
int main(void)
{
    for (int i = 0; i < 300; i++) {
        const char *name = unw_regname(i);
#ifdef __arm__ /* libunwind's table of names is out of step with its numbers. */
        if ((i > UNW_ARM_R15 && i < UNW_ARM_S0) || i > UNW_ARM_wR7)
            name = "";
#endif
#ifdef __s390x__ /* Its table has a null pointer for each float. */
        if (unw_is_fpreg(i))
            name = "";
#endif
        printf("%d %s %d\n", i, name ? name : "???", unw_is_fpreg(i));
    }
    for (int i = -12; i <= 0; i++)
        puts(unw_strerror(i));
    VALUE(_U_dyn_region_info_size(3))
    /* Releases before 1.8 end after the eighth accessor. */
    VALUE(sizeof(unw_accessors_t) + (UNW_VERSION_MINOR < 8 ? 3 * sizeof(void *) : 0))
END
    for name in $constants; do echo "VALUE($name)"; done
    while read -r type members; do
        [[ $type == unw_accessors_t ]] || echo "TYPE($type)"
        for member in $members; do echo "MEMBER($type, $member)"; done
    done <<'END'
unw_word_t
unw_fpreg_t
unw_context_t
unw_cursor_t opaque
unw_proc_info_t start_ip end_ip lsda handler gp flags format unwind_info_size unwind_info extra
unw_save_loc_t type u.addr u.regnum extra
unw_accessors_t find_proc_info put_unwind_info get_dyn_info_list_addr access_mem access_reg
unw_accessors_t access_fpreg resume get_proc_name
unw_dyn_op_t tag qp reg when val
unw_dyn_region_info_t next insn_count op_count op
unw_dyn_info_t next prev start_ip end_ip gp format pad load_offset
unw_dyn_info_t u.pi.name_ptr u.pi.handler u.pi.flags u.pi.regions
unw_dyn_info_t u.ti.name_ptr u.ti.segbase u.ti.table_len u.ti.table_data
unw_dyn_info_t u.rti.name_ptr u.rti.segbase u.rti.table_len u.rti.table_data
unw_dyn_info_list_t version generation first
END
    echo "}"
} >facts.c

# facts HEADERS LIBRARIES
facts() {
    local path=$2:${REFERENCE:-}/lib/$multiarch
    $CC -I"$1" facts.c -o facts -L"$2" -Wl,-rpath-link,"$path" -lunwind
    LD_LIBRARY_PATH=$path ${EMULATOR:-} ./facts
}
facts "$their_headers" "$their_libraries" >theirs
facts "$SRCDIR/include/compat" "$our_libraries" >ours
diff theirs ours || fail "the headers differ"

# Lists a library's exports, with the size of each variable, which a program may have copied. Ours
# keep the accessors as short as the oldest programs expect them.
exports() {
    readelf -W --dyn-syms "$1" | sed 's/\[<localentry>[^]]*]//' |
        awk '$1 + 0 && $5 != "LOCAL" && $7 != "UND" {print $8, $4 == "OBJECT" ? $3 : ""}' |
        sed 's/_accessors 88/_accessors 64/; s/_accessors 44/_accessors 32/' | sort
}
for library in libunwind.so libunwind-generic.so libunwind-ptrace.so libunwind-coredump.so; do
    [[ $library != *coredump* || -e $their_headers/libunwind-coredump.h ]] || continue
    exports "$their_libraries/$library" | grep -vE '_Unwind_|^_Read[SU]LEB|^_(init|fini) ' >theirs
    exports "$our_libraries/$library" >ours
    expect_equal "$(comm -23 theirs ours)" ""
    expect_equal "$(grep -E '_Unwind_|@|^[^_ub]' ours)" ""
    expect_equal "$(readelf -d "$our_libraries/$library" | grep -o 'soname.*')" \
        "$(readelf -d "$their_libraries/$library" | grep -o 'soname.*')"
done
