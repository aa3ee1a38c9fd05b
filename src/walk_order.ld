/* Puts the code of a warm walk, of a miss in the cache and of a first walk side by side, at the
 * start of the library's text. A sample finds none of it in the CPU's caches, and a first walk
 * finds it not even mapped, so both pay by the page. A name that is missing or out of date costs
 * only that. `valgrind --tool=callgrind --toggle-collect=unspool_backtrace` names those that are
 * missing, and no others. */
SECTIONS
{
    .text.walk : {
        /* A warm backtrace. */
        *(.text.unspool_backtrace .text.local_backtrace* .text.fast_loop_run* .text.work_out_steps*
          .text.take_steps_with_memo* .text.take_steps_without_memo* .text.take_unusual_step*
          .text.take_slow_step* .text.start_using_memo* .text.note_root* .text.chain_add*
          .text.find_slots* .text.leave_stack* .text.close_memo* .text.prepare_memo*
          .text.memo_keep* .text.memo_copy_followed* .text.chain_copy* .text.chain_derive*
          .text.chain_find_saved_fp* .text.loader_epoch*
          .text.guard_check_module* .text.space_module_is_current* .text.identity_is_current*
          .text.stack_find_running* .text.stack_record_find* .text.stack_record_obtain*
          .text.stack_record_window*)
        /* The usual miss. */
        *(.text.find_guarded_rule* .text.table_find* .text.guarded_get* .text.cache_get*
          .text.rule_compute* .text.module_has_lost_tables* .text.module_witnesses_hold*
          .text.ends_as_build_id* .text.lookup_usual_row* .text.space_find_current_module*
          .text.try_acquire* .text.try_hold* .text.change_known* .text.is_current* .text.chunk_of*
          .text.chunk_start* .text.module_holds* .text.module_query_start* .text.keeps_modules*
          .text.loader_is_ours* .text.loader_is_quiet* .text.get_debug_list*
          .text.cfi_prepare_usual* .text.is_cut_short* .text.safe_probe* .text.valgrind_tool*
          .text.probe_by_signal_mask* .text.cfi_find_usual_row* .text.cfi_rank_usual*
          .text.read_leb* .text.module_release* .text.cache_begin_miss* .text.cache_generation*
          .text.rule_from_row* .text.cfi_row_rule* .text.find_column* .text.position_of*
          .text.cache_put* .text.keep .text.table_put* .text.is_spare* .text.candidate*)
        /* A cursor. */
        *(.text.unspool_cursor_init .text.local_start_cursor .text.stack_find_recorded*
          .text.unspool_cursor_init_context .text.unspool_step .text.step_by_inferred_rule*
          .text.stack_read* .text.has_imprecise_table* .text.unspool_cursor_pc
          .text.unspool_cursor_get_register .text.visible_slot* .text.step_in_general*
          .text.rule_find* .text.step_find_inferred* .text.frame_may_be_false* .text.apply_rule*
          .text.step_find_caller* .text.caller_start* .text.caller_by_rule* .text.caller_load_pc*
          .text.caller_set_sp* .text.cursor_read* .text.registers_read* .text.memory_load*
          .text.vouch_for_slot*)
        /* Any other miss, and the first walk. */
        *(.text.__wrap_memcmp* .text.__wrap_memcpy* .text.advance .text.arena_release*
          .text.ask_sources* .text.cfi_decode* .text.cfi_decoder_for* .text.cfi_encoded_size*
          .text.cfi_find_fde* .text.cfi_find_row* .text.cfi_format_for* .text.cfi_learn_usual*
          .text.cfi_parse_cie* .text.cfi_parse_fde* .text.cfi_parse_header* .text.cfi_read_address*
          .text.cfi_read_entry* .text.cfi_read_fde* .text.cfi_read_number* .text.cfi_restore_header*
          .text.cfi_row_set* .text.cfi_summarize_header* .text.compute_any_rule*
          .text.consult_tables* .text.discover .text.discover_own* .text.elf_find_build_id*
          .text.elf_find_load* .text.elf_find_segment* .text.elf_open_image*
          .text.elf_read_identity* .text.elf_segment_at* .text.find_entry* .text.find_in_place*
          .text.find_module* .text.find_own_stack* .text.find_registered* .text.get_program_header*
          .text.guard_for* .text.has_moved_segments* .text.header_field* .text.holds_this_library*
          .text.identity_record* .text.examine_library* .text.dynamic_read* .text.witness_find*
          .text.loader_base* .text.loader_find* .text.loader_next_from_start_up*
          .text.loader_suggest* .text.lookup_begin* .text.lookup_finish*
          .text.lookup_is_registered_as* .text.lookup_release* .text.lookup_row*
          .text.unlikely.memo_recover* .text.module_layout_from_image* .text.module_open_image*
          .text.open_from* .text.open_header* .text.open_range* .text.pack_lookup* .text.put_rule*
          .text.read_base* .text.read_bytes* .text.read_cie* .text.read_factored* .text.read_header*
          .text.read_initial_length* .text.read_layout* .text.read_loaded_build_id* .text.read_part*
          .text.read_u16* .text.read_u32* .text.read_u8* .text.read_uleb* .text.read_unsigned*
          .text.unlikely.region_open* .text.region_reader* .text.region_view* .text.row_builder_*
          .text.row_column* .text.rule_row_from_fde* .text.segment_around* .text.slot_at*
          .text.source_read* .text.space_find_code* .text.space_find_module* .text.stack_deepen*
          .text.stack_is_own* .text.system_auxiliary* .text.trace_hook_call*)
        /* The kernel maps 64 KiB around each fault. Loading runs .init, just before all this, and
         * the constructors, so it maps everything between them. */
        *(.text.startup .text.startup.*)
    }
}
INSERT BEFORE .text;
