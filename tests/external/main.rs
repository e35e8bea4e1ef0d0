//! Tests that need another program: OMP and Pi (through npm), Chromium, systemd, or freebuff
//! itself.
//!
//! A test whose program is missing is reported as ignored.

mod authors;
mod browser;
mod commands;
mod crew;
mod evidence;
mod extension;
mod later;
mod left_alone;
mod live;
mod model;
mod namespaces;
mod night;
mod node;
mod omp;
mod packages;
mod page;
mod page_terminal;
mod permissions;
mod review;
mod rules;
mod screens;
mod sharing;
mod stalls;
#[path = "../support/mod.rs"]
mod support;
mod systemd;
mod tmux;
#[cfg(unix)]
mod toolchains;
mod window;
mod workers;

use libtest_mimic::{Arguments, Trial};
use pi_freebuff::system::Environment;

/// The named functions of one module, as tests that run if `$can_run`.
macro_rules! trials {
    ($can_run:expr, $module:ident: $($test:ident),+ $(,)?) => {
        [$(Trial::test(concat!(stringify!($module), "::", stringify!($test)), || {
            $module::$test();
            Ok(())
        }).with_ignored_flag(!$can_run)),+]
    };
}

fn main() {
    let environment = Environment::current();
    let has_npm = environment.find("npm").is_some();

    let mut tests = Vec::new();
    tests.extend(trials!(namespaces::are_available(), namespaces:
        a_container_sees_live_tasks_as_they_are,
        a_full_disk_stops_nothing_once_there_is_room,
        a_disk_with_no_room_for_the_snapshot_refuses_the_task,
        unreadable_files_fail_no_snapshot_and_are_never_deleted,
    ));
    #[cfg(unix)]
    {
        let has = |program| environment.find(program).is_some();
        tests.extend(trials!(has_npm, toolchains: an_npm_workspace_tests_its_copy));
        tests.extend(trials!(has("python3"), toolchains:
            an_editable_install_tests_its_copy,
            an_environment_outside_the_project_tests_its_copy,
        ));
        tests.extend(trials!(true, toolchains: a_crate_with_a_neighbour_tests_its_copy));
        tests.extend(trials!(has("git-crypt") && has("git-lfs"), toolchains:
            encrypted_and_large_files_work_in_a_copy_and_on_a_branch,
        ));
    }
    tests.extend(trials!(has_npm && cfg!(unix), night:
        detached_tasks_outlive_omp_and_another_session_sorts_their_work,
        a_workers_copy_is_set_up_and_what_it_takes_from_the_original_is_named,
    ));
    tests.extend(trials!(has_npm, review:
        an_agent_reads_a_diff_and_brings_lost_work_back,
        the_person_is_asked_before_an_agent_undoes_what_may_be_theirs,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), authors:
        omps_edits_are_told_from_the_users,
        pis_edits_are_told_from_the_users,
        a_workers_window_is_served_while_a_snapshot_waits,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), left_alone:
        three_isolated_workers_merge_around_the_controllers_edit,
        abandoned_work_can_be_fetched_and_shared_work_undone,
        work_in_a_copy_outlives_a_dead_host,
        an_approval_wakes_the_controller_and_a_person_answers_it,
        a_half_that_is_turned_off_costs_no_tokens,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), permissions:
        a_session_with_fewer_tools_is_refused,
        the_read_only_subagent_is_refused,
        plan_mode_is_refused_until_it_ends,
        plan_mode_can_ask_a_question,
        the_first_task_waits_for_a_yes_unless_nobody_answers,
        an_approval_shows_the_target_and_the_prompt,
        a_worker_is_redacted_and_forgotten,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), rules:
        a_worker_in_a_subfolder_or_a_copy_asks_as_the_project_says,
        a_subfolder_can_add_rules,
        the_projects_hooks_are_loaded_once_in_each_worker,
        a_worker_lacks_the_tools_that_its_controller_lacks,
        a_secret_is_in_nothing_that_is_recorded_of_a_worker,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), evidence:
        a_failure_reaches_the_model_before_the_answer,
        a_test_that_a_workers_own_run_contradicts_blocks_acceptance,
        a_workers_check_must_pass_and_what_it_writes_is_not_applied,
        a_providers_error_reaches_the_controller,
    ));
    tests.extend(trials!(has_npm, sharing:
        two_omps_and_a_shell_take_turns_and_get_their_own_results,
        a_person_runs_waits_and_cancels_without_the_model,
    ));
    tests.extend(trials!(has_npm, commands:
        commands_cost_no_turn,
        a_persons_task_is_open_to_the_agent_and_its_answer_is_data,
        a_push_has_our_instructions_outside_its_frame,
        the_status_bar_follows_a_task_of_another_process_to_its_end,
        a_host_with_only_plain_dialogs_offers_the_options_too,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), stalls:
        the_person_at_the_top_is_told_of_an_approval_below_a_lead,
        a_worker_goes_on_after_ctrl_z,
        a_typo_in_the_settings_silences_no_worker,
    ));
    tests.extend(trials!(has_npm && cfg!(unix), later:
        a_worker_takes_its_rules_through_the_registry,
        any_way_out_asks_first_and_plan_mode_is_read_from_the_host,
        a_worker_with_no_window_gets_a_terminal_of_the_hosts,
    ));
    tests.extend(trials!(has_npm, extension:
        run_then_push,
        run_then_wait_with_no_second_delivery,
        a_full_queue_and_a_halt,
        esc_in_each_phase,
        cancel,
        another_session_is_refused_and_the_answer_waits_for_its_own,
        a_question_is_answered_by_a_follow_up,
        a_killed_omp_abandons_its_task,
        two_tasks_share_one_instance,
        exit_ends_every_task_and_the_instance,
        one_session_closes_and_the_other_goes_on,
        loading_does_nothing_and_a_missing_cargo_is_named,
        a_long_answer_is_cut_by_us,
        upstream_pi_gets_its_push,
        the_keeper_leaves_a_busy_omp_alone,
    ));
    tests.extend(trials!(has_npm && browser::chromium().is_some(), page:
        it_opens_on_the_outcome_and_keeps_text_as_text,
        it_says_where_the_work_is,
        the_whole_change_has_one_diff_for_each_file,
        generated_files_never_take_the_room_of_a_real_edit,
        the_steps_have_their_commands_and_their_own_edits,
        the_search_covers_the_answer_the_steps_and_the_diffs,
        a_workers_page_has_its_report_its_steps_and_its_diff,
        a_page_says_what_it_lacks,
        it_follows_the_systems_colours,
    ));
    tests.extend(
        trials!(has_npm && browser::chromium().is_some(), page_terminal:
            a_steps_link_works_twice_and_back_returns,
            it_plays_and_each_row_shows_the_screen_that_it_names,
            a_failures_cause_is_whole_and_leads_to_its_screen,
            a_match_is_found_that_arrives_as_another_scrolls_off,
            on_a_phone_it_moves_to_the_latest_words,
        ),
    );
    tests.extend(trials!(has_npm && browser::firefox().is_some(), page: it_works_in_firefox));
    tests.extend(
        trials!(environment.find("systemd-analyze").is_some(), systemd: the_timer_is_valid_for_any_path),
    );
    tests.extend(trials!(environment.get("PI_FREEBUFF_LIVE").is_some_and(|value| value == "1"), live: one_task_on_the_installed_freebuff));
    tests.extend(trials!(has_npm, workers:
        two_in_parallel_one_revised_and_both_accepted,
        a_failed_test_blocks_acceptance_and_the_record_stays,
        a_worker_asks_wherever_its_controller_would,
        a_missing_report_then_a_question_then_a_stop,
        one_is_killed_and_the_other_goes_on,
        a_killed_controller_is_resumed_and_given_what_it_missed,
        a_lead_has_two_workers_and_takes_them_with_it,
        a_lead_accepts_its_worker_and_is_accepted,
        unknown_ids_bad_arguments_and_other_sessions_are_refused,
        upstream_pi_has_workers_too,
    ));
    tests
        .extend(trials!(node::find().is_some(), node: pi_runs_a_task_shows_its_diff_and_undoes_it));
    #[cfg(windows)]
    tests.extend(trials!(node::find().is_some(), node: each_opener_of_a_window_is_tried_and_says_why_it_failed));
    let has_tmux = cfg!(unix) && environment.find("tmux").is_some();
    tests.extend(trials!(has_tmux, tmux:
        the_summary_comes_after_freebuffs_last_words,
        the_main_screen_comes_back_after_a_kill,
    ));
    tests.extend(trials!(has_npm && has_tmux, screens:
        a_result_leads_with_what_matters_and_renders_the_answer,
        a_diff_has_colours_and_a_screen_fits_the_window,
        a_persons_choice_becomes_the_follow_up,
        leaving_asks_first_and_says_what_it_has_cancelled,
    ));
    tests.extend(trials!(has_npm && has_tmux, workers:
        a_keystroke_in_its_window_voids_a_report,
        a_thinking_change_shows_and_a_failed_window_leaves_nothing,
    ));
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}
