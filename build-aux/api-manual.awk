# Writes the API's man pages from the public headers' comments: a page for each function, and one
# for each header with its types and constants.
#
# Usage: awk -v folder=DIR -v version=V -f api-manual.awk HEADER...

# Keeps text from reading as a troff request or escape. Awks disagree on a backslash in the
# replacement of sub(), so none is used there.
function literal(text,    result, found) {
    while (match(text, /[-\\]/)) {
        found = substr(text, RSTART, 1)
        result = result substr(text, 1, RSTART - 1) "\\" (found == "-" ? "-" : "e")
        text = substr(text, RSTART + 1)
    }
    text = result text
    return (text ~ /^[.']/ ? "\\&" : "") text
}

function prose(text,    result, word) {
    text = literal(text)
    while (match(text, /`[^`]+`|(unspool|UNSPOOL)_[A-Za-z0-9_]+/)) {
        word = substr(text, RSTART, RLENGTH)
        word = word ~ /^`/ ? "\\fI" substr(word, 2, RLENGTH - 2) : "\\fB" word
        result = result substr(text, 1, RSTART - 1) word "\\fP"
        text = substr(text, RSTART + RLENGTH)
    }
    return result text
}

# Splits `comment` into `paragraphs`. Lines that are indented stay as they are.
function split_comment(    count, lines, total, i) {
    total = split(comment, lines, "\n")
    count = 1
    paragraphs[1] = ""
    for (i = 1; i <= total; i++) {
        if (lines[i] == "")
            paragraphs[++count] = ""
        else
            paragraphs[count] = paragraphs[count] lines[i] "\n"
    }
    while (count > 0 && paragraphs[count] == "")
        count--
    return count
}

function format_paragraph(text,    lines, total, i, result, verbatim) {
    verbatim = text ~ /^  /
    if (!verbatim && text !~ /\n- /) {
        gsub(/\n */, " ", text)
        return ".PP\n" prose(text) "\n"
    }
    total = split(text, lines, "\n")
    for (i = 1; i < total; i++)
        result = result literal(lines[i]) "\n"
    return ".PP\n.EX\n" result ".EE\n"
}

function format_comment(    count, i, result) {
    count = split_comment()
    for (i = 1; i <= count; i++)
        result = result format_paragraph(paragraphs[i])
    return result
}

# The first sentence of `comment`, as the NAME section wants it.
function summary(    text) {
    text = comment
    gsub(/\n/, " ", text)
    gsub(/`/, "", text)
    sub(/[.:] .*/, "", text)
    return literal(tolower(substr(text, 1, 1)) substr(text, 2))
}

function page_start(name, purpose) {
    return ".TH " name " 3 \"\" \"unspool " version "\" \"unspool API\"\n.nh\n.ad l\n" \
           ".SH NAME\n" name " \\- " purpose "\n.SH SYNOPSIS\n.nf\n.B #include <" header ">\n"
}

function page_write(name, text,    path) {
    path = folder "/" name ".3"
    printf "%s", text >path
    close(path)
}

function function_page(declaration,    name, count, i, lines, text, returns) {
    match(declaration, /unspool_[a-z0-9_]+\(/)
    name = substr(declaration, RSTART, RLENGTH - 1)
    sub(/^UNSPOOL_[A-Z_]+ /, "", declaration)
    sub(/;?\n$/, ";", declaration)
    gsub(/\n */, "\n        ", declaration)
    text = page_start(name, summary()) ".PP\n" literal(declaration) "\n.fi\n.SH DESCRIPTION\n"

    count = split_comment()
    for (i = 1; i < count; i++) {
        if (paragraphs[i] ~ /^Returns/)
            returns = returns format_paragraph(paragraphs[i])
        else
            text = text format_paragraph(paragraphs[i])
    }
    if (returns != "")
        text = text ".SH RETURN VALUE\n" returns
    text = text ".SH SIGNAL SAFETY\n" format_paragraph(paragraphs[count])
    page_write(name, text ".SH SEE ALSO\n.BR " header_page " (3),\n.BR unspool (3)\n")
    functions = functions ".TP\n.BR " name " (3)\n" summary() "\n"
}

function add_definition(declaration,    lines, total, i) {
    definitions = definitions format_comment() ".PP\n.in +4n\n.EX\n"
    total = split(declaration, lines, "\n")
    for (i = 1; i < total; i++)
        definitions = definitions literal(lines[i]) "\n"
    definitions = definitions ".EE\n.in\n"
}

function header_finish() {
    if (header == "unspool.h") {
        overview = header_text
        return
    }
    if (definitions != "")
        header_text = header_text ".SH TYPES AND CONSTANTS\n" definitions
    if (functions != "")
        header_text = header_text ".SH FUNCTIONS\n" functions
    page_write(header_page, header_text ".SH SEE ALSO\n.BR unspool (3)\n")
}

FNR == 1 {
    if (header != "")
        header_finish()
    header = FILENAME
    sub(/.*include\//, "", header)
    header_page = header
    sub(/\//, "-", header_page)
    sub(/\.h$/, "", header_page)
    header_text = definitions = functions = ""
}

# The body of an inline function, and the rest of a macro that is not for users.
in_body {
    in_body = $0 !~ /^}/
    next
}
in_macro {
    in_macro = /\\$/
    next
}

in_comment || (declaration == "" && /^\/\*/) {
    if (!in_comment)
        comment = ""
    in_comment = !sub(/ *\*\/$/, "")
    sub(/^(\/\*| \*) ?/, "")
    comment = comment $0 "\n"
    if (!in_comment && header_text == "") {
        purpose = header == "unspool.h" ? "the stack unwinding library" : summary()
        header_text = page_start(header_page, purpose) ".fi\n.SH DESCRIPTION\n" format_comment()
        if (header != "unspool.h")
            topics = topics ".TP\n.BR " header_page " (3)\n" purpose "\n"
    }
    next
}

declaration == "" && !/^(typedef|enum|struct|UNSPOOL_(API|INLINE_) )/ &&
    !(/^#define UNSPOOL_[A-Z_]*[A-Z][ (]/ && !/UNSPOOL_(API|BEGIN_DECLS|END_DECLS) /) {
    in_macro = /\\$/
    comment = ""
    next
}

{
    in_body = /^{/
    if (!in_body)
        declaration = declaration $0 "\n"
    depth += gsub(/{/, "{") - gsub(/}/, "}") - in_body
    if (depth > 0 || /\\$/ || !(in_body || /;( *\/\*.*)?$/ || declaration ~ /^#/))
        next
    if (declaration ~ /^UNSPOOL_/ && declaration ~ /unspool_[a-z0-9_]+\(/)
        function_page(declaration)
    else
        add_definition(declaration)
    declaration = comment = ""
}

END {
    header_finish()
    page_write("unspool", overview ".SH TOPICS\n" topics ".SH SEE ALSO\n.BR unspool (1)\n")
}
